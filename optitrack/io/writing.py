"""A lineage, or bare detections, in the format that a name implies."""

from optitrack.io.paths import File, check_output
from optitrack.io.tables import write_table
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


def write(
    lineage: Lineage | Detections,
    path: File,
    format: str | None = None,
    interpolate: bool = False,
    *,
    drop_rejected: bool = False,
) -> None:
    """Write a lineage, or bare detections."""
    check_output(path, (), format)
    table = (
        lineage.to_dataframe()
        if isinstance(lineage, Detections)
        else lineage.to_dataframe(interpolate=interpolate)
    )
    write_table(table, path, format)
