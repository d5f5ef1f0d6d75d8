"""Telling: sentences, plots and the page, made from the figures of an audit. Needs no TensorFlow."""

from tf_fair.report._drawing import COLORS, GREY, INK, LITERAL, PALE, RED, draw, legend, plain_axes, wrapped
from tf_fair.report._html import render_html
from tf_fair.report._plots import plot_group_shares, plot_score_distributions, plot_trade_off
from tf_fair.report._report import FORMAT_VERSION, Report, as_json_data
from tf_fair.report._summary import summarize
from tf_fair.report._words import (
    FEWEST_ROWS_TO_JUDGE,
    capitalized,
    joined,
    metric_words,
    number,
    with_interval,
)
