"""From HDR video, as phones record it, to the ordinary pictures that detectors and screens expect.

One table for each plane does it at next to no cost, where FFmpeg's exact conversion takes ten times as
long as the rest. Brightness follows ITU-R BT.2100, and colours are right for mid-tones.
"""

from typing import NamedTuple

_WHITE_NITS = 203
_WIDER_GAMUT = {"u": 1.14, "v": 1.77}
"""How much larger a pale colour's differences are in BT.709 than in BT.2020."""


class _Transfer(NamedTuple):
    nits: str
    """An FFmpeg expression of the signal, from 0 to 1, which is in `ld(0)`."""
    slope: float
    """Of the result against the signal, at mid-tones."""


_TRANSFERS = {  # By their numbers in ITU-T H.273: PQ, and HLG on a 1000-nit screen.
    16: _Transfer(
        "st(0,ld(0)^0.012683);10000*(max(ld(0)-0.835938,0)/(18.851563-18.6875*ld(0)))^6.277395", 1.9
    ),
    18: _Transfer("1000*if(lt(ld(0),0.5),ld(0)^2/3,(exp((ld(0)-0.559911)/0.178833)+0.284669)/12)^1.2", 1.1),
}


def tone_curves(transfer: int) -> str | None:
    """The options of `lutyuv` for limited-range pictures with this transfer function, if it is HDR's."""
    if transfer not in _TRANSFERS:
        return None
    nits, slope = _TRANSFERS[transfer]
    steps = (
        "st(0,(clipval-minval)/(maxval-minval))",
        f"st(0,(({nits})/{_WHITE_NITS})^(1/2.4))",
        # Highlights roll off rather than clip, so that sunlit snow keeps its texture.
        "0.5+minval+(maxval-minval)*ld(0)/(1+ld(0)^4)^0.25",
    )
    grey = "(minval+maxval)/2"
    colours = (f"{plane}=0.5+{grey}+{gain * slope}*(val-{grey})" for plane, gain in _WIDER_GAMUT.items())
    return ":".join([f"y={';'.join(steps)}", *colours])
