from pathlib import Path
from typing import Annotated

import typer

SIGNATURE = "simulated by optitrack demo"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("demo"),
) -> None:
    """Track a simulated movie of dividing cells, and write its tracks, scores and a picture."""
    import pandas as pd

    import optitrack as ot
    from optitrack.models.files import whole_file

    files = [
        output / name
        for name in ("scores.json", "tracks.csv", "truth.csv", "lineage.png", "masks.tif", "images.tif")
    ]
    scores_file, tracks, truth, picture, masks, images = files
    ours = scores_file.is_file() and SIGNATURE.encode() in scores_file.read_bytes()
    for file in files:
        if file.exists() and not ours:
            raise ValueError(f"{file} exists and is not from an earlier demo; choose another folder with -o")
        ot.io.check_output(file, suffixes=())

    movie = ot.simulate.dividing_cells(20, 50, speed=3, missed=0.01, false=0.01, masks=True)
    print(f"Simulated {movie.cells}")
    lineage = ot.track(movie.cells, verbose=False)
    scores = ot.evaluate(lineage, movie.truth)
    with whole_file(scores_file) as scratch:
        pd.concat([pd.Series({"data": SIGNATURE}), scores]).to_json(scratch, indent=1)
    ot.write(lineage, tracks)
    ot.write(movie.truth, truth)
    ot.io.write_movie(movie.masks, masks)
    ot.io.write_movie(movie.images, images)
    with whole_file(picture) as scratch:
        ot.plot(lineage).savefig(scratch, dpi=130)
    print(f"Found {lineage}")
    print(f"Link errors: {scores.link_errors:,} in {scores.true_links:,} true links")
    print(f"Division F1 {scores.division_f1:.3f}, TRA {scores.TRA:.4f}")
    print(f"Wrote {', '.join(file.name for file in files)} in {output}")
