from throttlectl.account.activity import FunctionActivity
from throttlectl.account.readings import Readings, Window
from throttlectl.aws.functions import get_pool
from throttlectl.cli.views.tail_view import lay_out
from throttlectl.common.errors import Failure
from throttlectl.output.live_parts import plain
from throttlectl.watch.feed import Update
from throttlectl.watch.frame import Frame


def test_a_crowded_frame_fits_any_window_and_keeps_its_warning(sandbox, aws):
    window = Window(1_800_000_000)
    readings = Readings(window, {"Throttles": {window.start: 12_345}})
    frame = Frame(
        window,
        get_pool(aws),
        readings,
        [FunctionActivity(f"function-{n}", readings, None) for n in range(20)],
        stages={f"api-{n}:prod": readings for n in range(5)},
        problems=[Failure("Access denied.")],
    )
    update = Update(frame, "account 123456789012, us-east-1", Failure("Sign in again. " * 12))

    def drawn(width, height):
        return [plain(line) for line in lay_out(update, window.now, width, height, 10)]

    for width in range(1, 100, 7):
        for height in range(1, 40, 3):
            lines = drawn(width, height)
            assert (len(lines), max(map(len, lines)) <= width) == (height, True)
    assert "Incomplete: Access denied." in drawn(80, 24)
    assert any(line.startswith("api-4:prod") for line in drawn(80, 24))
    assert {"Incomplete: Access denied.", "More below: enlarge the window."} <= set(drawn(80, 18))
