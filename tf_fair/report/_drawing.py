"""What all plots share. Users' text is never read as mathematics or markup, and keeps all its words."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Neighbours differ in lightness as well as hue, so that stacked bars survive a grey printer.
COLORS = (
    *("#27608f", "#f0a73a", "#2c8566", "#e79ab8", "#6b4c9a", "#8ecae6"),
    *("#b8452f", "#b5cf6b", "#7a5c3e", "#c5b3e6", "#1f7f8c", "#e6d27a"),
)
INK, GREY, PALE, RED = "#1c2530", "#8b95a1", "#dfe3e8", "#a3341f"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_MOST_LABEL_CHARACTERS = 200
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, so every script that it knows is shown.
    "svg.hashsalt": "tf-fair",
    "font.size": 9,
    "axes.edgecolor": GREY,
    "axes.labelcolor": "#4a5563",
    "xtick.color": "#4a5563",
    "ytick.color": "#4a5563",
}


def draw(plot: Callable[..., Any], height: float = 2.7, width: float = 4.4) -> str:
    """Calls `plot(ax=...)` and returns an SVG as a data address. Inside an `img`, it can run nothing.

    Sizes are in inches. The default width is legible on a phone, and half of a desktop page.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        plot(ax=plain_axes(figure.add_subplot()))
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def plain_axes(ax: "Axes | None") -> "Axes":
    """These axes, or those of a new pyplot figure, without their top and right edges."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def wrapped(text: str, width: int = 32) -> str:
    """A label on as many lines as it needs. Only one longer than any name is cut."""
    text = "".join(char if char.isprintable() else " " for char in text)
    if len(text) > _MOST_LABEL_CHARACTERS:
        text = text[:_MOST_LABEL_CHARACTERS] + "…"
    return textwrap.fill(text, width, break_on_hyphens=False)


def legend(ax: "Axes", handles: Sequence[Any], labels: Sequence[str]) -> None:
    """A legend above the axes."""
    # The texts are set afterwards, since Matplotlib may drop a label that starts with an underscore.
    box = ax.legend(
        handles,
        ["label"] * len(handles),
        loc="lower center",
        bbox_to_anchor=(0.46, 1.01),
        ncols=3 if max(map(len, labels)) <= 15 else 2,
        frameon=False,
        fontsize="small",
        handlelength=1.1,
        columnspacing=1.2,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=wrapped(label), **LITERAL)
