"""`skytrail track-all`: its options. The work is in `track_all_run`, which is slow to import."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import SkytrailError

app = typer.Typer(add_completion=False)


@app.command()
def track_all(
    out: options.OutOption,
    source: Annotated[
        Path | None, typer.Argument(metavar="VIDEO", help="A video file or a folder of images.")
    ] = None,
    detections: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Boxes in MOTChallenge's form, in place of the detector's."),
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames a second of the detections or the images.")
    ] = None,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="Link the whole recording at once, which keeps identities better."),
    ] = False,
    sport: Annotated[
        str | None, typer.Option(metavar="S", help="alpine, halfpipe, team, swimming, or a profile's file.")
    ] = None,
    scenes: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|model",
            help="Give everyone the regime of the frame's scene, from labels or the model's scene head.",
        ),
    ] = None,
    corners: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,...", help="The four corners of the pitch or pool in the first frame, in order."
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="LxW", help="Its sides in metres, from the first corner to the second first."),
    ] = None,
    lanes: Annotated[
        int | None,
        typer.Option(min=1, max=50, help="The pool's lanes: each swimmer keeps theirs, and laps are timed."),
    ] = None,
    model: options.ModelOption = None,
    engine: options.EngineOption = None,
    no_pose: Annotated[
        bool, typer.Option("--no-pose", help="Link a video without poses, which is quicker.")
    ] = False,
    pose_model: Annotated[Path | None, typer.Option(metavar="M", help="Without it, yolov8n-pose.")] = None,
    number_model: Annotated[
        Path | None, typer.Option(metavar="ONNX", help="A model that reads shirt or bib numbers.")
    ] = None,
    reid_model: Annotated[
        Path | None, typer.Option(metavar="ONNX", help="A re-identification model.")
    ] = None,
    video: options.VideoOption = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")] = False,
) -> None:
    """Track every athlete, and write tracks.txt and summary.json."""
    if source is None and detections is None:
        raise SkytrailError("give a video, --detections, or both")
    if detections and (model or scenes == "model"):
        raise SkytrailError("--detections takes the place of the model; give one or the other")
    if source is None and (video or engine):
        raise SkytrailError("--video and --engine need a VIDEO")
    if (pose_model or number_model or reid_model) and not (source and offline):
        raise SkytrailError("--pose-model, --number-model and --reid-model need a VIDEO and --offline")
    if no_pose and pose_model:
        raise SkytrailError("give --no-pose or --pose-model, not both")
    if source and source.is_dir() and source.resolve() == out.resolve():
        raise SkytrailError(f"the results would be taken for frames of {source}; choose another --out")
    if lanes and corners is None:
        raise SkytrailError("--lanes needs the pool's --corners and --size")

    from skytrail.arrays import told_of_compiling
    from skytrail.cli.progress import tell_terminal
    from skytrail.cli.track_all_run import run
    from skytrail.team.job import Job, Models
    from skytrail.team.pitch import Pitch

    models = Models(model, engine, not no_pose, pose_model, number_model, reid_model)
    sport, pitch = "swimming" if lanes and sport is None else sport, Pitch.parse(corners, size)
    job = Job(source, detections, fps, offline, sport, scenes, pitch, lanes, models, video)
    with told_of_compiling(tell_terminal):
        raise typer.Exit(run(job, out, overwrite=overwrite))
