from .cells import Simulation as Simulation
from .cells import dividing_cells as dividing_cells
from .flies import Arena as Arena
from .flies import arena as arena
