from datetime import timedelta, timezone

import msgspec
import pytest

from engine.errors import UserError
from engine.log.messages import LAST_SEQ, Damaged, Unpacker, pack
from statecharts.model.records import EPOCH, FORMAT, RecordsLost, Restored, Warned

LARGE = [Warned(seq=seq, reason="r", message="x" * 90_000) for seq in range(1, 13)]


def test_a_large_commit_spans_messages_and_counts_only_when_whole():
    messages, unpacker = pack(LARGE), Unpacker("The log")
    assert max(map(len, messages)) < 512 * 1024
    assert [unpacker.feed(message) for message in messages] == [[], [], LARGE]


def test_a_commit_that_its_writer_never_finished_is_dropped():
    unpacker = Unpacker("The log")
    unpacker.feed(pack(LARGE)[0])
    assert unpacker.feed(pack(LARGE[:1])[0]) == LARGE[:1]


def test_a_newer_format_is_refused_with_both_versions():
    newer = b'{"format":99,"part":0,"more":false,"records":[{"type":"Novel"}]}'
    with pytest.raises(UserError, match=f"has format 99, and this machinelog reads up to {FORMAT}"):
        Unpacker("The log").feed(newer)


@pytest.mark.parametrize(
    "second",
    [
        Warned(seq=LAST_SEQ - 1, reason="r", message="", time=EPOCH.astimezone(timezone(timedelta(hours=1)))),
        Warned(seq=LAST_SEQ - 1, reason="r", message="", time=EPOCH.replace(tzinfo=None)),
        Warned(seq=LAST_SEQ - 2, reason="r", message=""),
        RecordsLost(seq=LAST_SEQ - 1, first=1),
        Restored(seq=LAST_SEQ - 1, state=msgspec.Raw(b"{}")),
    ],
)
def test_each_record_of_a_message_is_checked(second):
    first, sound, beyond = (Warned(seq=LAST_SEQ - back, reason="r", message="") for back in (2, 1, 0))
    assert Unpacker("The log").feed(pack([first, sound])[0]) == [first, sound]
    for records in ([first, second], [sound, beyond]):
        with pytest.raises(Damaged):
            Unpacker("The log").feed(pack(records)[0])
