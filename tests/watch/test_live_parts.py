import pytest

from throttlectl.common.text import percent
from throttlectl.output.live_parts import clip, compact, gauge, plain, shorten, sparkline


def test_a_partial_minute_has_no_height():
    trend = [(None, False), (0, False), (1, False), (100, False), (3, True), (0, True)]
    assert plain(sparkline(trend, 6)) == "·▁▂█▓░"


def test_squeezing_a_trend_keeps_its_spike():
    trend = [(9 if minute == 7 else 0, False) for minute in range(30)]
    assert plain(sparkline(trend, 8)).count("█") == 1


@pytest.mark.parametrize(("share", "drawn"), [(0.7, "███████┊···"), (0.71, "███████┊█··")])
def test_the_gauge_passes_its_mark_with_the_threshold(share, drawn):
    assert plain(gauge(share, 0.7, 10, "plain")) == drawn


def test_figures_are_short_and_never_round_to_none_or_all():
    assert [*map(percent, (None, 0, 0.001, 0.999, 1))] == ["-", "0%", "<1%", "99%", "100%"]
    assert [*map(compact, (None, 99_999, 123_456, 999_999))] == ["-", "99,999", "123k", "1M"]
    assert shorten("shop-production-resizeImage", 16) == "shop-…esizeImage"


def test_a_figure_is_never_cut_into_a_smaller_one():
    line = [("api  ", "plain"), ("9,380", "bad")]
    assert [plain(clip(line, width)) for width in (10, 9, 6)] == ["api  9,380", "api …", "api …"]
