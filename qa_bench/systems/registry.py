"""Systems by name."""

from dataclasses import dataclass
from importlib import import_module
from inspect import get_annotations, getdoc
from typing import Any

from qa_bench.errors import QABenchError, unknown
from qa_bench.plugins import class_file, entry_point_names, load_class
from qa_bench.settings import Settings
from qa_bench.systems.runner import Context, Needs, Provenance, Runner

ENTRY_POINTS = "qa_bench.systems"

BUILT_IN = {
    "lucene": "lucene:Lucene",
    "mappsent-qa": "mappsent.paper:MappSentQA",
    "mappsent-qqaa": "mappsent.paper:MappSentQQAA",
    "mappsent": "mappsent.paper:MappSent",
    "mappsent-plus": "mappsent.plus:MappSentPlus",
    "ir-plus": "ir_plus.system:IRPlus",
    "dense": "dense:Dense",
    "hybrid": "dense:Hybrid",
    "reader": "reader.system:Reader",
    "fusion": "combining.fusion:Fusion",
    "special-options": "combining.special_options:SpecialOptions",
    "random": "controls:Random",
    "first": "controls:First",
    "longest": "controls:Longest",
    "options-only": "options_only:OptionsOnly",
}


@dataclass(frozen=True)
class System:
    """A Runner class under its name, or a Runner object that a user has already built."""

    name: str
    runner: type[Runner]
    instance: Runner | None = None

    @property
    def summary(self) -> str:
        return " ".join((getdoc(self.runner) or "").split("\n\n")[0].split())

    @property
    def settings_model(self) -> type[Settings]:
        """The class that the Runner's `settings` is annotated with."""
        owner = next(cls for cls in self.runner.__mro__ if "settings" in get_annotations(cls))
        model = get_annotations(owner)["settings"]
        if isinstance(model, str):
            # Only this one: the others may name what is imported just for a type checker.
            try:
                model = eval(model, vars(import_module(owner.__module__)), dict(vars(owner)))
            except NameError:
                raise QABenchError(
                    f"{self.name} names {model} as its settings. Define that class at the top "
                    "level of the same file."
                ) from None
        return model if isinstance(model, type) and issubclass(model, Settings) else Settings

    def settings(self, given: dict[str, Any]) -> Settings:
        own = getattr(self.instance, "settings", None)
        if isinstance(own, Settings):
            return type(own).parse(self.name, {**own.changed(), **given})
        return self.settings_model.parse(self.name, given)

    def needs(self, settings: Settings) -> Needs:
        return self.runner.needs(settings)

    def provenance(self, settings: Settings) -> Provenance:
        return self.runner.provenance(settings)

    def build(self, settings: Settings, context: Context) -> Runner:
        runner = self.instance
        if runner is None and self.runner.__module__.startswith("qa_bench."):
            return self.runner(settings, context)
        if runner is None:
            # A user's class may well have an __init__ that takes nothing.
            takes_both = self.runner.__init__.__code__.co_argcount > 2
            runner = self.runner(settings, context) if takes_both else self.runner()
        runner.context = context
        if type(settings) is not Settings or not hasattr(runner, "settings"):
            runner.settings = settings
        return runner


def system_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_point_names(ENTRY_POINTS) - BUILT_IN.keys())]


def names_system(spec: str) -> bool:
    """Whether a member, as written, is a system with its settings and not a stored run."""
    word = spec.split()[0]
    return word.lower() in system_names() or class_file(word) is not None


def find_system(system: str | type[Runner] | Runner) -> System:
    """From a name, `path/to/file.py:Class`, a Runner class or a Runner object."""
    if isinstance(system, Runner):
        return System(type(system).__name__, type(system), system)
    if not isinstance(system, str):
        runner = _runner_class(system, repr(system))
        return System(runner.__name__, runner)
    if system.lower() in BUILT_IN:
        module, _, name = BUILT_IN[system.lower()].partition(":")
        return System(system.lower(), getattr(import_module(f"qa_bench.systems.{module}"), name))
    found = load_class(system, ENTRY_POINTS)
    if found is None and "=" in system and names_system(system):
        raise QABenchError(f'"{system}" is a system with settings. Give each with --set.')
    if found is None:
        raise unknown("system", system, system_names())
    return System(found.__name__ if class_file(system) else system, _runner_class(found, system))


def _runner_class(candidate: object, name: str) -> type[Runner]:
    if not (isinstance(candidate, type) and issubclass(candidate, Runner)):
        raise QABenchError(f"{name} is not a system. Make its class a subclass of qa_bench.Runner.")
    return candidate
