from .cells import Simulation as Simulation
from .cells import dividing_cells as dividing_cells
