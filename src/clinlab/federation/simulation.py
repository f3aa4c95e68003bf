"""A whole federation in one process."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic

from tqdm import tqdm

from clinlab.core.hashing import digest
from clinlab.core.records import RoundRecord
from clinlab.federation.checkpoint import load_state, save_state
from clinlab.federation.progress import Name, Progress, Record
from clinlab.federation.rounds import Federation
from clinlab.federation.selection import Score
from clinlab.federation.settings import RoundSettings
from clinlab.federation.site import Site, Weights
from clinlab.federation.weights import WeightStore
from clinlab.federation.work import perform

LEAST_SECONDS_APART = 60.0
_SHARE_OF_TIME = 0.03
"""What saving may take. A large model is therefore saved less often."""


class SimulationState(Record):
    progress: Progress
    sites: dict[str, Name]
    """The name of each site's own state."""


def simulate(
    settings: RoundSettings,
    sites: Sequence[Site],
    initial: Weights,
    *,
    seed: int,
    score: Score,
    folder: Path | None = None,
    pooled: Site | None = None,
    on_records: Callable[[list[RoundRecord]], None] | None = None,
) -> Federation:
    """Run every round, going on from the last one saved in `folder`, and conclude at each site.

    `pooled` trains for `strategy=pooled`. `on_records` gets each new evaluated round's records.
    """
    by_name = {site.name: site for site in sites} | ({pooled.name: pooled} if pooled else {})
    federation = Federation(settings, [site.name for site in sites], seed, score, WeightStore(folder))
    federation.shelf.device = next(iter(initial.values())).device
    if folder and (saved := load_state(folder, SimulationState)):
        federation.progress = saved.progress
        # Damage is to show now, and not when the best round's weights are read at the end.
        for name in saved.progress.live():
            federation.shelf.read(name)
        for name, state in saved.sites.items():
            by_name[name].restore(federation.shelf.read(state))
    # The first round is saved, so that a disk that is too small is found at once.
    progress, next_save = federation.progress, monotonic()
    with tqdm(total=settings.rounds, initial=progress.round, desc="rounds", leave=False, disable=None) as bar:
        while due := federation.due():
            task, round, recorded = due[0], progress.round, len(progress.records)
            federation.accept(task, perform(task, by_name[task.site], federation, initial))
            if on_records and len(progress.records) > recorded:
                on_records(federation.records()[recorded:])
            if progress.round > round:
                bar.update()
                every = settings.checkpoint_every
                if folder and (progress.round % every == 0 if every else monotonic() >= next_save):
                    start = monotonic()
                    _save(federation, by_name)
                    next_save = monotonic() + max(LEAST_SECONDS_APART, (monotonic() - start) / _SHARE_OF_TIME)
    return federation


def _save(federation: Federation, sites: Mapping[str, Site]) -> None:
    progress, shelf = federation.progress, federation.shelf
    # A site's state is named by its number of turns, so one that sat the round out is not written again.
    states = {name: digest("state", name, seen.rounds) for name, seen in progress.attendance.items() if seen.rounds}
    for name, state in states.items():
        if state not in shelf:
            shelf[state] = sites[name].state()
    save_state(shelf, SimulationState(progress=progress, sites=states), {*progress.live(), *states.values()})
    shelf.keep_in_memory(progress.working())
