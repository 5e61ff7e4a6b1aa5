"""Finds out whether the default image can be had, so that a machine that cannot build it can go on without."""

from aces_ci.errors import CannotEvaluate
from aces_ci.sandbox.containers import Sandboxes
from aces_ci.sandbox.images import PYTHON_IMAGE
from aces_ci.settings import Settings
from aces_ci.trials.cases import ArmSpec
from aces_ci.trials.experiment import Experiment
from aces_ci.trials.store import Store

WITHOUT_TOOLS = (
    f"The default image could not be built, so sandboxes had plain {PYTHON_IMAGE}, without git, node and the other "
    "tools. Let Docker's builds reach Debian's packages, with `build-network` if need be, or set `image` to skip this."
)


async def must_do_without(experiments: list[Experiment], store: Store, sandboxes: Sandboxes) -> bool:
    """Builds the default image if a new trial needs it. Tells whether only the image under it can be had."""
    waiting = [experiment for experiment in experiments if _waits_for_it(experiment, store)]
    if not waiting:
        return False
    try:
        images = await sandboxes.images()
        await images.pulled(PYTHON_IMAGE)
    except CannotEvaluate:
        return False  # the trials report it
    try:
        await images.default(waiting[0].target.settings)
    except CannotEvaluate:
        return True
    return False


def without_tools(settings: Settings) -> Settings:
    """Names the plain image, which also keeps its trials apart in the store."""
    return settings if settings.image else settings.with_flags(image=PYTHON_IMAGE)


def _waits_for_it(experiment: Experiment, store: Store) -> bool:
    settings = experiment.target.settings
    if settings.image or settings.environment != "docker":
        return False
    arms = [run.arms["with_skill"] for run in experiment.cases]
    return any(_uses_it(arm) and not store.trial_id(arm.key, 1) for arm in arms)


def _uses_it(arm: ArmSpec) -> bool:
    given = arm.trial_input
    has_own_image = bool(given.harbor_task) or "Dockerfile" in given.environment.context
    return (arm.agent.sandboxed or given.grader is not None) and not has_own_image
