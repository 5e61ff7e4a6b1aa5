"""Settings: what there is, where they come from, and which of them a clone may choose."""

from aces_ci.settings.file import SETTINGS_FILE, SETTINGS_FILES, SettingsFile
from aces_ci.settings.globs import matches
from aces_ci.settings.layers import RUN_WIDE, Settings
from aces_ci.settings.marks import CHANGES_NO_RESULT, SAMPLING_PARAMS, Use
from aces_ci.settings.sections import (
    AgentSettings,
    BudgetSettings,
    CallSettings,
    EventSettings,
    Gate,
    GateSettings,
    HouseRules,
    ModelSettings,
    Names,
    NeighbourSettings,
    Network,
    RequirementSettings,
    SandboxSettings,
    ScanSettings,
    Section,
    SelectionSettings,
    StorageSettings,
    Suppression,
    key_of,
)

__all__ = [
    "CHANGES_NO_RESULT",
    "RUN_WIDE",
    "SAMPLING_PARAMS",
    "SETTINGS_FILE",
    "SETTINGS_FILES",
    "AgentSettings",
    "BudgetSettings",
    "CallSettings",
    "EventSettings",
    "Gate",
    "GateSettings",
    "HouseRules",
    "ModelSettings",
    "Names",
    "NeighbourSettings",
    "Network",
    "RequirementSettings",
    "SandboxSettings",
    "ScanSettings",
    "Section",
    "SelectionSettings",
    "Settings",
    "SettingsFile",
    "StorageSettings",
    "Suppression",
    "Use",
    "key_of",
    "matches",
]
