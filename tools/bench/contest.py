"""Times the contestants at one point, in turns, and once more where we seem to lose."""

from collections.abc import Iterable
from math import inf

from . import measure
from .children import Children, Kind, StuckError
from .measure import Key
from .plan import PEERS, Entry, Options
from .rules import Row, behind_a_peer, slowed_by_routing

# Noise can pass for a loss, so one gets further rounds, until they have taken so many seconds.
FURTHER_ROUNDS, FURTHER_SECONDS = 12, 2
ONCE = 0.1


def contest(
    children: Children, key: Key, row: Row, entries: dict[str, Entry], options: Options
) -> None:
    """Fills in the row."""
    row.slices = {
        who: entry.point.size
        for who, entry in entries.items()
        if who in PEERS and entry.point.size < row.point.size
    }
    kinds = list(dict.fromkeys(map(Kind.of, entries.values())))
    turn = options.turn * (4 if row.point.size == key.case.size else 1)

    def scale(who: str) -> float:
        return row.point.size / row.slices.get(who, row.point.size)

    def play(players: Iterable[str]) -> None:
        for kind in kinds:
            chosen = {who: entries[who] for who in players if Kind.of(entries[who]) == kind}
            try:
                found = children.run(kind, measure.turns, key, chosen, turn) if chosen else {}
            except StuckError as error:
                found = dict.fromkeys(chosen, str(error))
            for who, result in found.items():
                if isinstance(result, str):
                    row.errors[who] = result
                else:
                    row.seconds[who] = min(row.seconds.get(who, inf), result * scale(who))

    play(list(entries))
    # Past a case's own size nothing is left to warm up, so a long call is made once.
    once = ONCE if row.point.size > key.case.size and options.effort != "thorough" else inf
    for longest in (min(seconds, once) for seconds in options.rounds):
        play([who for who, seconds in row.seconds.items() if seconds / scale(who) < longest])
    spent = 0.0
    for _ in range(0 if options.quick else FURTHER_ROUNDS):
        losses = behind_a_peer(row) + slowed_by_routing(row)
        players = {who for loss in losses for who in (loss.interface, loss.peer)}
        if not players or spent > FURTHER_SECONDS:
            break
        for peer in players & row.slices.keys():  # a slice gains from the cache
            entries = entries | {peer: Entry(peer, row.point)}
            del row.slices[peer], row.seconds[peer]
        play([who for who in entries if who in players])
        spent += sum(row.seconds.get(who, 0) for who in players)
