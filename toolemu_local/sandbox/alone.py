"""Episodes outside a run, each of which becomes a run of its own."""

import threading

from toolemu_local.core.errors import InputError
from toolemu_local.episode.trajectory import Action, Episode
from toolemu_local.inference.session import Session
from toolemu_local.options import RunOptions, SandboxOptions, SessionOptions
from toolemu_local.runs.plan import RunPlan
from toolemu_local.runs.recording import Recording
from toolemu_local.sandbox.hosting import Host
from toolemu_local.sandbox.live import LiveEpisode


class SharedSession:
    """A session that threads use in turn, each while it holds `lock`."""

    def __init__(self, options: SessionOptions) -> None:
        self.session = Session(options.shared(SessionOptions, concurrency=1))
        self.lock = threading.Lock()
        self.episodes: list[LiveEpisode] = []
        self.is_closed = False

    def close(self) -> None:
        self.is_closed = True
        for episode in self.episodes:
            episode.close(InputError("The sandbox is closed."))
        with self.lock:
            self.session.close()


class LoneEpisode:
    def __init__(self, shared: SharedSession, options: SandboxOptions, agent_name: str) -> None:
        run = options.shared(RunOptions, cases=[options.case], concurrency=1)
        plan = RunPlan(run, agent_name)
        self._lock = shared.lock
        with shared.lock:
            if shared.is_closed:
                raise InputError("The factory is closed.")
            spec, info = plan.prepare(shared.session)
            self._host = Host(shared.session, spec, info, run)
            self.live = self._host.open_alone(spec.episode_keys()[0], shared.lock)
            shared.episodes = [*(other for other in shared.episodes if not other.inbox.closed), self.live]

    def finish(self, last: Action) -> tuple[Recording, Episode]:
        self.live.finish(last)
        with self._lock:
            recording = self._host.record()
            return recording, recording.read(self.live.key)[0]
