from .cells import Simulation as Simulation
from .cells import dividing_cells as dividing_cells
from .flies import Arena as Arena
from .flies import arena as arena
from .microscopy import exposure_stack as exposure_stack
from .microscopy import phase_dic_pair as phase_dic_pair
