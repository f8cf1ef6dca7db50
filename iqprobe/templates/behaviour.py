"""Everything that is measured of one template."""

from dataclasses import dataclass

from iqprobe.dialects.rows import Dialect
from iqprobe.prompts.markers import after
from iqprobe.templates.calls import CallStyle, measure_calls
from iqprobe.templates.declarations import Declarations, measure_declarations
from iqprobe.templates.facts import Facts, measure_facts
from iqprobe.templates.layout import Layout, history_rewrite, measure_layout
from iqprobe.templates.learn import learn_dialect
from iqprobe.templates.samples import RESULTS, THOUGHT, Samples
from iqprobe.templates.switches import THINKING_SWITCHES, Switch, measure_switches

# What a template may use that not every renderer has.
_EXTRAS = {
    "generation": "{% generation %}",
    "fromjson": "the fromjson filter, which transformers lacks",
    "from_json": "a from_json filter, which transformers lacks",
    "strftime_now": "the clock, so its prompts change with the date",
}


@dataclass(slots=True)
class Behaviour:
    facts: Facts
    layout: Layout
    switches: list[Switch]
    declarations: Declarations | None
    calls: CallStyle | None
    dialect: Dialect | None
    results_quoted: bool
    shows_reasoning: bool
    rewrite: str | None  # how a past turn changes later
    uses: list[str]

    @property
    def thinks(self) -> bool:
        return self.shows_reasoning or self.facts.generation_prompt_opens_think or bool(self.facts.thinking_switches)


def measure(samples: Samples) -> Behaviour:
    facts, layout, switches = measure_facts(samples), measure_layout(samples), measure_switches(samples)
    facts.thinking_switches = [s.name for s in switches if s.name in THINKING_SWITCHES and s.values == [True, False]]
    rewrite = history_rewrite(samples, facts.tool_calls_rendered)
    facts.prefix_stable = rewrite is None
    learned = learn_dialect(samples) if facts.tool_calls_rendered else None
    used = samples.renderer.outline().uses
    return Behaviour(
        facts,
        layout,
        switches,
        declarations=measure_declarations(samples, layout) if facts.tools_rendered else None,
        calls=measure_calls(samples) if facts.tool_calls_rendered else None,
        dialect=learned.row if learned else None,
        results_quoted=after(samples.text(samples.tool_loop(results=[f'{RESULTS[0]}"'])), RESULTS[0]).startswith('\\"'),
        shows_reasoning=facts.history_reasoning_dropped is not None
        or THOUGHT in samples.text(samples.answered(THOUGHT)),
        rewrite=rewrite,
        uses=[extra for name, extra in _EXTRAS.items() if name in used],
    )
