"""How far a gimbal's calibration can be trusted."""

from collections.abc import Iterator

from skytrail.errors import SkytrailError
from skytrail_calibration.gimbal.recording import Recording
from skytrail_calibration.gimbal.solve import AXES, Mounting

_WEAK_DEG, _USELESS_DEG = 0.1, 0.5
_WEAK_S, _USELESS_S = 0.0025, 0.01
_WEAK_ZOOM, _USELESS_ZOOM = 0.02, 0.1
_AS_GOOD_AS_NONE_S, _LONGEST_S = 0.003, 0.4
_UNEXPLAINED = 0.15
_AGAIN = "sweep again, with the vehicle on firm ground and a still, detailed scene 10 m away or more"


def describe(found: Mounting, recording: Recording) -> list[str]:
    """Refuses a result that would be wrong rather than weak."""
    _refuse_if_wrong(found)
    angles = ", ".join(
        f"{axis} {angle:+.2f} +/- {sigma:.2f}"
        for axis, angle, sigma in zip(AXES, found.angles_deg, found.sigmas_deg, strict=True)
    )
    advice = list(_advice(found, recording))
    return [
        f"Camera from gimbal: {angles} degrees",
        f"Latency: {found.latency_s * 1000:.1f} +/- {found.latency_sigma_s * 1000:.1f} ms at the middle row; "
        f"rolling shutter {round(found.readout_s * 1000)} ms",
        f"Residual {found.residual_px:.2f} px over {found.pairs} pairs of frames",
        f"Verdict: {'weak' if advice else 'good'}",
        *(f"- {line}" for line in advice),
    ]


def _refuse_if_wrong(found: Mounting) -> None:
    if not found.residual_px < _UNEXPLAINED * found.motion_px:
        raise SkytrailError(
            f"the picture does not turn as the gimbal reports (residual {found.residual_px:.0f} px); switch "
            f"off the camera's stabilisation, and {_AGAIN}"
        )
    if abs(found.angles_deg[2]) > 90:
        # The one turns just as the other would.
        raise SkytrailError(
            "the picture is mirrored, or the camera looks backwards from its gimbal; mend that"
        )
    if not abs(found.zoom - 1) < _USELESS_ZOOM:
        raise SkytrailError(f"{_zoom(found)}; calibrate the lens at this zoom, and set camera.lens")
    if loose := _looser_than(found, _USELESS_DEG, _USELESS_S):
        raise SkytrailError(f"this sweep does not determine the {loose}; {_AGAIN}")
    if found.latency_s < -_AS_GOOD_AS_NONE_S:
        raise SkytrailError(
            "the gimbal's reports are later than the pictures, which the flight code cannot allow for"
        )
    if found.latency_s > _LONGEST_S:
        raise SkytrailError(
            f"the pictures are {found.latency_s * 1000:.0f} ms late, and the flight code allows for "
            f"{_LONGEST_S * 1000:g}; set the camera's stream to low latency, or to a smaller picture"
        )


def _advice(found: Mounting, recording: Recording) -> Iterator[str]:
    if loose := _looser_than(found, _WEAK_DEG, _WEAK_S):
        yield f"Uncertain {loose}: {_AGAIN}."
    if not recording.is_calibrated:
        yield "The lens is not calibrated, and its errors are in these angles: run `skytrail calibrate lens`."
    if abs(found.zoom - 1) > _WEAK_ZOOM:
        yield f"{_zoom(found).capitalize()}: calibrate the lens at this zoom, or face a farther scene."


def _looser_than(found: Mounting, limit_deg: float, limit_s: float) -> str:
    axes = [axis for axis, sigma in zip(AXES, found.sigmas_deg, strict=True) if not sigma < limit_deg]
    return " and ".join(axes + ["latency"] * (not found.latency_sigma_s < limit_s))


def _zoom(found: Mounting) -> str:
    return f"the scene moves as if the focal length were {found.zoom:.0%} of the lens's"
