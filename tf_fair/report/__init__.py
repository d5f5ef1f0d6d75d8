"""Telling: sentences, plots and the page, made from the figures of an audit. Needs no TensorFlow."""

from tf_fair.report._comparison import COMPARISON_FILES, Comparison
from tf_fair.report._drawing import COLORS, GREY, INK, LITERAL, PALE, RED, draw, legend, plain_axes, wrapped
from tf_fair.report._headline import badge, baseline_title, limits_of, opening_cut
from tf_fair.report._html import render_html
from tf_fair.report._older import complement, completed
from tf_fair.report._plots import (
    plot_group_shares,
    plot_position_bias,
    plot_score_distributions,
    plot_trade_off,
)
from tf_fair.report._report import FORMAT_VERSION, Report, as_json_data
from tf_fair.report._summary import TOPICS, summarize
from tf_fair.report._words import (
    FOUR_FIFTHS,
    LOOK_REVERSED,
    beside,
    capitalized,
    counted,
    joined,
    metric_words,
    named,
    number,
    with_interval,
)
