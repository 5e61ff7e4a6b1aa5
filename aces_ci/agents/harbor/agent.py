"""Any of Harbor's agents, on any of its backends."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aces_ci import __version__
from aces_ci.agents.base import TrialInput
from aces_ci.agents.harbor import docker_backend
from aces_ci.agents.harbor.task import Screened, as_toml, network_policy, screen, task_for, write_files
from aces_ci.agents.harbor.worker import Access, Finish, Job
from aces_ci.agents.harnesses import claude_code, codex, opencode
from aces_ci.agents.sandboxed import BY_PRODUCTS, Sandboxed, refuse_skill_copies
from aces_ci.agents.transcript import Transcript
from aces_ci.atif import Trajectory
from aces_ci.errors import CannotEvaluate, GraderFailed, TrialLost
from aces_ci.files import File
from aces_ci.llm.endpoint import PROVIDERS, Endpoint
from aces_ci.llm.gateway.clock import Clock
from aces_ci.llm.gateway.server import GatewaySession, check_endpoint
from aces_ci.llm.prices import priced
from aces_ci.redaction import conceal, redact, redacted
from aces_ci.results.trial import Ending, Score, TrialOutput
from aces_ci.sandbox.canary import CANARY_VARIABLE, new_canary
from aces_ci.sandbox.compose import FILE_NAMES
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.grader import read_reward
from aces_ci.sandbox.images import APT_INSTALL, Layer
from aces_ci.sandbox.proxy import Proxy
from aces_ci.settings import Settings

TERMINUS = "terminus-2"
TMUX = Layer(f"RUN command -v tmux || apk add --no-cache tmux || {{ {APT_INSTALL} tmux; }}")
ON_PATH = (
    "RUN for each in /opt/harness/claude /opt/harness/bin/codex; do ! test -e $each || ln -sf $each /usr/bin; done"
)
SAY_THE_ANSWER = "Each time that you mark the task complete, give your whole answer to the user in `analysis`."
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHON_DOTENV_DISABLED": "1"}
OPTIONS: dict[str, dict[str, Any]] = {
    TERMINUS: {"record_terminal_session": False},
    "codex": {"config": {key: value for key, value in codex.CONFIG.items() if key != "model_provider"}},
}
SWITCHES = {"claude-code": claude_code.SWITCHES, "opencode": opencode.SWITCHES}
CLOSING_SECONDS = 60
# A backend also gets the variables that start with its own name.
BACKEND_VARIABLES = {"gke": ("GOOGLE_", "GCP_", "CLOUDSDK_", "KUBE"), "ec2": ("AWS_",), "hf-sandbox": ("HF_",)}
BACKEND_VARIABLES |= dict.fromkeys(["ack", "openshift"], ("KUBE",))


class Harbor:
    sandboxed = True

    def __init__(
        self, name: str, endpoint: Endpoint, settings: Settings, sandboxes: Sandboxes, own: Sandboxed | None = None
    ) -> None:
        """`own` is our agent of the same name, whose pinned install is used."""
        self.name, self.model_name = name, endpoint.name
        self._agent, self._local = name.removeprefix("harbor:"), settings.environment == "docker"
        self._endpoint, self._settings, self._sandboxes, self._own = endpoint, settings, sandboxes, own
        self._layer = TMUX if self._agent == TERMINUS else Layer()
        if own:
            self._layer = Layer(f"{own.layer.steps}\n{ON_PATH}", own.layer.stages)

    def identity(self) -> Any:
        fields = {"environment", "environment_options", "image", "network", "secrets", "max_turns", "trial_timeout"}
        limits = self._settings.model_dump(include=fields)
        return ["harbor", self._agent, self.model_name, self._endpoint.base_url, __version__, limits, self._layer]

    async def prepare(self, assignment: TrialInput) -> None:
        if not find_spec("harbor"):
            raise CannotEvaluate(
                "This run needs Harbor. On Python 3.12 or later, install aces-ci with its `harbor` extra."
            )
        check_endpoint(self._endpoint)
        try:
            await self._prepare(assignment)
        except CannotEvaluate as error:
            start = " ".join(assignment.prompt.split()[:8])
            raise CannotEvaluate(f'Harbor cannot run the case that starts "{start}": {error}') from None

    async def _prepare(self, assignment: TrialInput) -> None:
        task = screen(task_for(assignment, self._settings), self._layer, self._settings)
        context = task.environment.context
        refuse_skill_copies(assignment, context, "environment")
        if self._local:
            await docker_backend.prepare(task.environment, self._settings, self._sandboxes)
        elif any(name in context for name in FILE_NAMES):
            raise CannotEvaluate(f"Compose files run only on `--environment docker`, not {self._settings.environment}.")

    async def run(self, assignment: TrialInput) -> TrialOutput:
        settings, gateway, name = self._settings, self._sandboxes.gateway, f"aces-ci-{secrets.token_hex(6)}"
        task = screen(task_for(assignment, settings), self._layer, settings)
        # What is asked for before the first model call is the agent's own need, and not the skill's.
        early, proxy, canary = Proxy(task.allow), Proxy(task.allow), new_canary()
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aces-ci-")))
            ticket = await stack.enter_async_context(gateway.admit(self._endpoint, settings, Clock(task.seconds)))
            server = await asyncio.get_running_loop().create_server(gateway.server, "127.0.0.1", 0)
            stack.callback(server.close)
            job = self.job(assignment, task, folder, name)
            job.from_host = self._through(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", ticket)
            job.canary, job.variables = canary, {CANARY_VARIABLE: canary} | job.variables
            if self._local:
                sealing = docker_backend.sealed(
                    name,
                    folder,
                    task.environment,
                    lambda connection: (proxy if ticket.turns else early).serve(connection),
                    settings,
                    self._sandboxes,
                )
                job.from_sandbox = self._through(await stack.enter_async_context(sealing), ticket)
            finish = await self._work(job, task, folder, ticket)
            outcome = self._outcome(finish, ticket, assignment, folder / name, early.blocked | proxy.blocked)
        outcome.usage = outcome.usage if finish.direct else ticket.usage
        outcome.canary, outcome.blocked_hosts = canary, sorted(proxy.blocked)
        return redacted(outcome)

    def job(self, assignment: TrialInput, task: Screened, folder: Path, name: str) -> Job:
        """Writes Harbor's private copy of the task, and the arm's skills, into the folder."""
        settings, endpoint, terminus = self._settings, self._endpoint, self._agent == TERMINUS
        # On Docker, docker_backend.py closes the network and supplies the image.
        where = {"docker_image": "see-overlay"} if self._local else network_policy(task.allow)
        files = {path: file for path, file in task_for(assignment, settings).items() if path.startswith("tests/")}
        files |= {f"environment/{path}": file for path, file in task.environment.context.items() if not self._local}
        files["task.toml"] = as_toml(task.config | {"environment": task.config["environment"] | where})
        files["instruction.md"] = File(assignment.prompt.encode())
        write_files(folder / "task", files)
        (folder / "task/environment").mkdir(exist_ok=True)
        for skill in assignment.skills:
            write_files(folder / "skills" / skill.name, skill.files)
        agent = {"name": self._agent, "model_name": endpoint.name, "kwargs": OPTIONS.get(self._agent, {})}
        config = {
            "task": {"path": str(folder / "task")},
            "trial_name": name,
            "trials_dir": str(folder),
            "agent": agent | {"skills": [str(folder / "skills" / skill.name) for skill in assignment.skills]},
            "environment": {"type": settings.environment, "kwargs": settings.environment_options}
            | {"extra_docker_compose": [str(folder / docker_backend.OVERLAY)] if self._local else []},
            "verifier": {"disable": not (assignment.harbor_task or assignment.grader)},
            "extra_instructions": [SAY_THE_ANSWER] if terminus else [],
        }
        key = conceal(os.environ.get(settings.sandbox_key_env or "", "").strip())
        main = [endpoint.key, *(os.environ.get(each.key_variable or "", "").strip() for each in PROVIDERS.values())]
        if key and key in main:
            raise CannotEvaluate(f"{settings.sandbox_key_env} holds the main key. Sandboxes need a separate one.")
        return Job(
            config=config,
            direct=Access(url=endpoint.base_url, key=key) if key else None,
            key_variables=[
                name for name in (PROVIDERS[endpoint.provider].key_variable, settings.sandbox_key_env) if name
            ],
            installed=self._own is not None,
            variables=SWITCHES.get(self._agent, {}) | ({} if self._local else task.environment.variables),
            unlisted=[*BY_PRODUCTS, *(self._own.own_paths if self._own else ())],
        )

    def _through(self, url: str, ticket: GatewaySession) -> Access:
        return Access(url=self._endpoint.base_url_at(url), key=ticket.token)

    async def _work(self, job: Job, task: Screened, folder: Path, ticket: GatewaySession) -> Finish:
        backend = self._settings.environment
        prefixes = (f"{backend.upper().replace('-', '_')}_", *BACKEND_VARIABLES.get(backend, ()), "SSL_CERT_")
        passed = {
            name: value
            for name, value in os.environ.items()
            if name in ("PATH", "HOME") or name.startswith(prefixes) or (not self._local and name.endswith("_PROXY"))
            if value.strip() != self._endpoint.key and "BEDROCK" not in name  # a cloud may also serve the model
        }
        own = {"PYTHONPATH": str(Path(__file__).parents[3]), "TMPDIR": str(folder), "NO_PROXY": "127.0.0.1"}
        with (folder / "worker.log").open("wb") as log:
            worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "aces_ci.agents.harbor.worker"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env={"DOCKER_HOST": "unix:///var/run/docker.sock"} | passed | QUIET | own | task.headers,
                start_new_session=True,
                limit=2**26,
            )
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(f"{job.model_dump_json()}\n".encode())
            if (line := await worker.stdout.readline()) == b"\n":
                ticket.clock, reading = Clock(task.seconds), asyncio.create_task(worker.stdout.readline())
                while not (reading.done() or ticket.over.is_set() or ticket.clock.left <= 0):
                    await asyncio.wait([reading], timeout=0.1)
                ticket.over.set()
                worker.stdin.write(b"" if reading.done() else b"stop\n")
                line = await reading
        finally:
            worker.stdin.close()  # a trial that is still running then cleans up after itself
            with suppress(TimeoutError):
                await asyncio.wait_for(worker.wait(), CLOSING_SECONDS)
            with suppress(ProcessLookupError):
                worker.kill()
        if not line:
            raise TrialLost(f"Harbor crashed: {_tail(folder / 'worker.log')}")
        return Finish.model_validate_json(line)

    def _outcome(
        self, finish: Finish, ticket: GatewaySession, assignment: TrialInput, logs: Path, blocked: dict[str, str]
    ) -> TrialOutput:
        if finish.refusal:
            raise CannotEvaluate(redact(f"Harbor cannot run this: {finish.refusal[:1500]}"))
        usage = priced(self.model_name, *finish.tokens)
        if finish.direct:
            self._sandboxes.budget.charge(usage)
        if ticket.failure:
            raise ticket.failure
        ending: Ending = ticket.ending or ("out_of_time" if finish.stopped else "finished")
        if finish.agent_error and finish.agent_error.startswith(("ContextWindowExceeded", "ContextLengthExceeded")):
            ending = "out_of_context"
        if problem := finish.failure or (ending == "finished" and finish.agent_error):
            verifier = _tail(logs / "verifier/test-stdout.txt")
            said = f"The verifier said: {verifier}" if verifier else redact(" ".join(problem.split()))[-500:]
            said += f" It was kept from {', '.join(sorted(blocked))}: see `network.allow`." if blocked else ""
            cause = problem.partition(":")[0]
            failed = GraderFailed if cause.startswith(("Verifier", "Reward")) else TrialLost
            raise failed(f"Harbor's {self._agent} trial failed ({cause}). {said}")
        if not (any(finish.tokens) if finish.direct else ticket.turns):
            raise TrialLost(f"Harbor's {self._agent} never called the model.")
        try:
            trajectory = Trajectory.model_validate_json((logs / "agent/trajectory.json").read_bytes())
        except (OSError, ValidationError):
            if ending == "finished":
                raise TrialLost(f"Harbor's {self._agent} left no readable trajectory.") from None
            transcript = Transcript(self.name, self.model_name)
            transcript.system("The agent was stopped before it wrote its log.", {"unknown_event": True})
            trajectory = transcript.trajectory()
        if self._agent == TERMINUS and isinstance(last := trajectory.steps[-1].message, str):
            trajectory.steps[-1].message = last.removeprefix("Analysis: ").partition("\nPlan: ")[0]
        outcome = TrialOutput(
            trajectory=trajectory, ending=ending, files=finish.files, usage=usage, seconds=finish.seconds
        )
        outcome.blocked_requests = blocked
        if assignment.harbor_task:
            outcome.custom = _scores(finish.rewards or {})
        elif assignment.grader:
            kept = {file.suffix: file.read_bytes() for file in logs.glob("verifier/grader.*")}
            outcome.custom = read_reward(kept.get(".json"), kept.get(".txt"), assignment.grader)
        return outcome


def _scores(rewards: dict[str, float]) -> dict[str, Score]:
    """Beside a headline reward, the other numbers may be counts or timings."""
    rewards = next(({name: rewards[name]} for name in ("reward", "overall") if name in rewards), rewards)
    if not rewards or not all(0 <= value <= 1 for value in rewards.values()):
        raise GraderFailed("The task's verifier must give a `reward` from 0 to 1.")
    return {name[:100]: Score(value=value) for name, value in rewards.items()}


def _tail(log: Path) -> str:
    return " ".join(redact(log.read_text(errors="replace")).split())[-500:] if log.is_file() else ""
