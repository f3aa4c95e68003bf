"""Running one party of a real federation from a request: its checks, its folder and its result."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.files import read_json, write_json, write_jsonl
from clinlab.core.nested import flatten
from clinlab.core.records import MODEL, PREDICTIONS, RESULT, ROUNDS
from clinlab.federation.keys import SERVER, Keyring
from clinlab.federation.saved_terms import read_agreed_terms
from clinlab.runs import folders, history
from clinlab.runs.composing import compose_point
from clinlab.runs.devices import announce
from clinlab.runs.job import kept_private
from clinlab.runs.studies import RunRequest
from clinlab.studies.ner.settings import NerSettings

if TYPE_CHECKING:
    from clinlab.federation.participant import FederationSpec
    from clinlab.federation.rounds import Federation
    from clinlab.federation.site_roles import LocalSite

log = logging.getLogger(__name__)

STATE = "federation"
COUNTS = "counts"
_RESOLVED = "resolved.json"
_OWN_KEYS = frozenset(["data", "labels", "backbone", "trainer.accelerator", "trainer.devices", "trainer.precision"])
"""What sites may set differently. They agree on labels and backbone by content, wherever their copies lie."""


@dataclass(frozen=True)
class Files:
    folder: Path
    watch: bool = False
    parcel: Path | None = None


class FederationCommand:
    """Torch is imported only once the config and the keys have been checked."""

    def __init__(self, request: RunRequest, name: str, keys: Path | None) -> None:
        self.point, self.name, self.keys = compose_point(request), name, keys or Path("keys", name)
        assert isinstance(self.point.settings, NerSettings)
        self.settings = settings = self.point.settings
        self.folder = settings.output_dir or self.point.output_dir / f"{name}-{settings.strategy.kind}-{settings.seed}"
        self.device: dict[str, Any] = {}
        self.begun = read_agreed_terms(self.folder / STATE)
        if self.begun:
            shared = {key: value for key, value in self.begun.terms.items() if key not in _OWN_KEYS}
            self.point = history.as_agreed(self.point, shared)
            self.settings = settings = cast(NerSettings, self.point.settings)
        self.sites = settings.data.site_names
        if settings.strategy.trains and settings.strategy.build().pooled_site:
            raise ClinlabError(
                f"strategy={settings.strategy.kind} needs all notes in one place. Run it with `clinlab ner`."
            )
        if len(self.sites) < 2 and settings.strategy.trains:
            raise ClinlabError(
                "A federation needs two sites or more. List every site under data.sites, at each of them."
            )
        if SERVER in (site.lower() for site in self.sites):
            raise ClinlabError(f"No site may be named {SERVER}. Rename data.sites.{SERVER}.")

    def run_site(self, way: Files | tuple[str, int] | None, *, keep: bool = False) -> None:
        if self.name not in self.sites:
            raise ClinlabError(f"There is no site {self.name}. {suggest(self.name, self.sites)}")
        if not self.settings.strategy.trains:
            self._run_llm()
        elif isinstance(way, Files):
            self._run_by_files(way, keep)
        elif way:
            self._run_over_flower(*way, keep)
        else:
            raise ClinlabError("Say how weights travel: --folder DIR by files, or --server HOST:PORT over Flower.")

    def run_server(self, host: str, port: int) -> None:
        if not self.settings.strategy.trains:
            raise ClinlabError("strategy=llm needs no server. Run `clinlab federate site` at each site.")
        keys = self._keyring(self.sites)
        from clinlab.federation.coordinator import Coordinator
        from clinlab.federation.flower.server import FlowerServer
        from clinlab.federation.routes import make_plan

        spec = self._spec()
        print(make_plan(spec, SERVER).describe(), flush=True)
        if keys:
            with self._own_folder():
                FlowerServer(Coordinator(spec, keys, self.folder / STATE / "hub")).run(host, port, self._publish)
            self._say_finished()

    def _run_by_files(self, files: Files, keep: bool) -> None:
        keys = self._keyring(self.sites)
        if keys and not files.folder.is_dir():
            raise ClinlabError(f"The folder {files.folder} does not exist. Make it, or check that it is mounted.")
        from clinlab.federation.by_files import FileSite, server_by_files
        from clinlab.federation.exchange import ParcelFolder

        spec, state = self._spec(), self.folder / STATE
        with self._own_folder():
            host = self._host(spec, server_by_files(spec))
            if not keys:
                return
            site = FileSite(spec, keys, state, host, ParcelFolder(files.folder, state / "parcels", keep))
            (site.watch if files.watch else site.turn)(files.parcel)
        if site.done:
            self._say_finished()
        else:
            print(f"Nothing more is due at {self.name}. Run this again when a new parcel for it is in {files.folder}.")

    def _run_over_flower(self, address: str, port: int, keep: bool) -> None:
        keys = self._keyring([SERVER])
        from clinlab.federation.flower.client import FlowerClient
        from clinlab.federation.site_roles import ClientSite

        spec = self._spec()
        with self._own_folder():
            host = self._host(spec, SERVER)
            if keys:
                member = ClientSite(spec, keys, self.folder / STATE / "site", host, SERVER)
                FlowerClient(member, address, port, self.folder / "parcels" if keep else None).run()
                self._say_finished()

    def _run_llm(self) -> None:
        if self.settings.dry_run:
            raise ClinlabError(f"For an LLM's calls and tokens, run `clinlab ner` with data.include={self.name}.")
        from clinlab.studies.ner.federate import run_llm_alone

        with self._own_folder():
            self.device = announce(self.settings)
            inputs, outcome = run_llm_alone(self.settings, self.name, self.folder)
            folders.drop_state(self.folder)
            folders.write_result(self.folder / COUNTS, self.point, inputs, outcome, self.device)
        self._say_finished()

    def _keyring(self, trusted: list[str]) -> Keyring | None:
        """None for a dry run, which only says the plan."""
        return None if self.settings.dry_run else Keyring(self.keys, self.name, trusted)

    def _spec(self) -> "FederationSpec":
        from clinlab.studies.ner.federate import make_spec

        return make_spec(self.settings, flatten(self.point.config, self.point.ignored | _OWN_KEYS, lists=True))

    def _host(self, spec: "FederationSpec", coordinator: str | None) -> "LocalSite":
        from clinlab.federation.routes import make_plan
        from clinlab.studies.ner.federate import open_host

        settings = self._resolved_settings()
        self.device = announce(settings)
        greeting = self.begun.about.get(self.name) if self.begun else None
        host = open_host(settings, self.name, self.folder, self.folder / STATE / "scored", self._publish, greeting)
        print(make_plan(spec, coordinator, host.initial).describe(), flush=True)
        return host

    def _resolved_settings(self) -> NerSettings:
        """The settings, with each auto as it stood when training began. A site may move to other hardware."""
        record, resolved = self.folder / STATE / _RESOLVED, self.settings.resolved()
        if self.begun:
            earlier = read_json(record) if record.exists() else history.FIRST_RESOLVED
            resolved |= {key: earlier[key] for key in resolved.keys() & earlier.keys() - {"trainer.precision"}}
        write_json(record, resolved)
        self.point = replace(self.point, resolved=resolved)
        return cast(NerSettings, history.pinned(self.point, resolved).settings)

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        state = self.folder / STATE
        taken = [name for name in (RESULT, MODEL, PREDICTIONS, COUNTS) if (self.folder / name).exists()]
        if taken and not (state.exists() and self.settings.strategy.trains):
            raise ClinlabError(f"{self.folder} already has the {taken[0]} of a run. Set output_dir to a new folder.")
        with folders.locked(self.folder):
            state.mkdir(mode=0o700, exist_ok=True)
            try:
                yield
            except (ClinlabError, OSError):
                raise
            except Exception as error:
                raise kept_private(error, state / "failure.txt") from error

    def _publish(self, federation: "Federation") -> None:
        from clinlab.studies.ner.federate import federated_outcome

        write_jsonl(self.folder / COUNTS / ROUNDS, federation.records())
        folders.write_result(
            self.folder / COUNTS, self.point, *federated_outcome(self.settings, federation), self.device
        )

    def _say_finished(self) -> None:
        print(f"Finished. {self.folder / COUNTS} holds counts alone and may be shared; `clinlab report` reads it.")
