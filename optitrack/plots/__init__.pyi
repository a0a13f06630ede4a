from .comparison import plot_comparison as plot_comparison
from .figure import plot as plot
from .tracks import plot_tracks as plot_tracks
from .tree import plot_tree as plot_tree
