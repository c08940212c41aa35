"""The roles that column names suggest. Patterns match names normalised to snake case."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile with each `_` optional, so that `qvalue` matches as `q_value` does."""
    return re.compile(pattern.replace("_", "_?"))


ACTION = _compile_pattern(
    r"actions?(_(name|id|index|idx|label|taken|chosen|t))?|policy"
    r"|(best|greedy|optimal|chosen|selected|taken|expert|agent)_act(ion)?"
)
# These hold the action only beside values or rewards.
WEAK_ACTION = _compile_pattern(r"(a|u)(_[tk])?|acts?|acs?|move|choice|decision|control|arm")
VALUE = _compile_pattern(r"values?|q|q_val(ue)?s?|q_s_a|action_values?")
# These hold the value only to the right of an action column.
WEAK_VALUE = _compile_pattern(
    r"(expected|estimated|mean|avg|state_action)_(value|q|utility|return)|utility|advantage"
    r"|q_(estimate|hat|star|score)|val|prob(ability)?"
)
COST = _compile_pattern(r"((step|stage|immediate)_)?costs?(_[tk])?|penalty")
COST_TO_GO = _compile_pattern(
    r"(expected|total|discounted|mean|avg|q)_(costs?|loss)|costs?_(to_go|value)|regret"
)
REWARD = _compile_pattern(
    r"((step|immediate|instant|env|next)_)?(rewards?|rews?|rwd)(_t(p?1)?)?|payoff"
)
WEAK_REWARD = _compile_pattern(r"r(_k|_t(p?1)?)?")
RETURN = _compile_pattern(r"((discounted|mc)_)?returns?(_to_go)?|rewards?_to_go|rtg|g_t")
TERMINATED = _compile_pattern(r"(is_|next_)?(terminated|terminals?|terminations?|term)")
DONE = _compile_pattern(
    r"(is_|next_|episode_)?(dones?|finished|ended)(_flag|_t)?|game_over|episode_(end|over)"
    r"|end_of_episode"
)
WEAK_DONE = _compile_pattern(r"d|end")
NOT_DONE = _compile_pattern(r"not_(dones?|terminal)|non_terminal")
TRUNCATED = _compile_pattern(
    r"(is_|next_|info_)?(time_limit_)?(truncated|truncations?|trunc|time_outs?|timed_out)"
    r"|time_limit"
)
EPISODE_START = _compile_pattern(r"episode_starts?|is_first")
_ID_SUFFIX = r"(_(id|uuid|index|idx|num|number|no|nr|count(er)?))?"
EPISODE = _compile_pattern(rf"(([ni]_)?episodes?|ep|eps_id|traj(ectory)?|rollout|demo){_ID_SUFFIX}")
WEAK_EPISODE = _compile_pattern(
    rf"(run|trial|game|session|seed|worker|env|user|participant|subject|operator){_ID_SUFFIX}"
)
STEP = _compile_pattern(
    rf"(((episode|ep|n|i)_)?(steps?|time_steps?)|t|tick|frame|iter(ation)?){_ID_SUFFIX}|step_in_episode"
)
TIMESTAMP = _compile_pattern(r"time_stamp(_\w+)?|(wall|unix|date)_time|wall_clock|created_at")
CLOCK = _compile_pattern(
    r"time(_m?s)?|date|ts|(elapsed|duration|latency)(_\w+)?|(global|total)_(time_)?steps?"
)
LOG_METADATA = _compile_pattern(
    r"eps(ilon)?|alpha|gamma|lr|learning_rate|explor\w*|(is|was)_(random|greedy|last)|greedy|loss"
    r"|td_(error|target)|infos?(_\w+)?|(action_)?log_(p|probs?)|action_prob|entropy|epoch"
    r"|(cum(ulative)?|total|episode|episodic|ep|running|avg|mean)_(rewards?|returns?|length|costs?)"
    r"|(old|new|max)_q(_value)?|q_(old|new|before|after)|next_act(ion)?|algo(rithm)?|agent(_id)?"
)
Q_TABLE = _compile_pattern(r"q(_(table|values?|matrix|dict))?|table|values|action_values")
LOGGED_VALUE = _compile_pattern(r"values")  # a critic's estimates, in a rollout buffer
INDEX = _compile_pattern(r"|index|unnamed_\d+|index_level_0")
ROW_ID = _compile_pattern(r"id|idx|(row|sample|record)_(id|index|no|number)")
STATISTIC = _compile_pattern(r"counts?|total|sum|mean|epsilon|alpha|updates|episodes?")
COMMENTS = _compile_pattern(r"notes?|remarks?|comments?|description")
MASK = _compile_pattern(r"(action_)?masks?|legal|valid")
VISITS = _compile_pattern(r"(n_|num_)?visits?(_counts?)?")
COUNTS = _compile_pattern(r"(n_|num_)?visits?(_counts?)?|counts?|n|n_sa")
STATE = re.compile(r"(states?|obs|observations?)(_.*|\d+)?")
FULL_STATE = _compile_pattern(r"((current|curr?|prev|old)_)?(states?|obs|observations?|s|o)(_t)?")
NEXT_STATE = _compile_pattern(r"next_(states?|obs|observations?|[sxy])\d*")
# The frequency of a transition, in a model or an aggregated log.
TRANSITION_WEIGHT = _compile_pattern(r"p|(transition_)?prob(ability)?|counts?|n|freq(uency)?")
STATE_VALUE = _compile_pattern(
    r"[vj](_(s|star|pi|opt(imal)?))?|(state|optimal|best|max)_value|value_function|optimal_cost"
)
# Beside repeated states, these may be an outcome and not a feature.
OUTCOME = _compile_pattern(
    r"score|gain|profit|outcome|utility|advantage|prob(ability)?|state_value"
)
SUMMARY = _compile_pattern(r"(max|best|min)_(q|values?|q_values?|cost)|(q|values?|cost)_(max|min)")
# The name of one component of a control vector.
ACTUATOR = re.compile(
    r"(u|out(put)?|control|ctrl|cmd|force|torque|thrust|throttle|steer(ing)?|accel(eration)?"
    r"|valve|motor|voltage|heater|pump|fan|damper|rudder|aileron|elevator|tau|duty|pwm|setpoint)(\d+|_\w{1,8})?"
)
# These two match the name as written. The group is the action.
_PREFIXED_ACTION = re.compile(
    r"(?i:q[ _-]?val(?:ue)?s?|action|q|costs?(?:[ _-]to[ _-]go)?)"
    r"(?:[ _.:-][ _]*(?=.)|(?=[\d(\[])|(?<=[a-zQ])(?=[A-Z][a-z]))(?:[(\[](?:s, ?)?)?(.+?)[)\]]?"
)
_SUFFIXED_ACTION = re.compile(r"(.+?)[ _.-](?:q|q[ _-]?val(?:ue)?|cost)", re.IGNORECASE)
_ACTION_WORD = re.compile(
    "up|down|left|right|north|south|east|west|forward|back|backward|straight|stay|wait|noop|nop|"
    "idle|stop|go|jump|flap|fire|shoot|hit|stick|stand|double|split|surrender|buy|sell|hold|pickup|"
    "pick|dropoff|drop|push|pull|turn|move|accelerate|brake|open|close|on|off|none|nomove|"
    "nothing|heat|cool|charge|discharge|repair|replace|keep|maintain|inspect|accept|reject|order|"
    "attack|defend|flee|rest|eat|search|recharge|cooperate|defect|fold|call|raise|bet|pass|switch|"
    "continue|quit|increase|decrease|coast|cruise|serve|send|transmit|sleep|treat"
)


@lru_cache(maxsize=1 << 15)
def normalize_name(name: str) -> str:
    """Return `next_state` for `NextState`, `next state`, `NEXT-STATE` or `next.state`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()
    text = re.sub(r"['\u2032\u2019]$", "_prime", re.sub(r"[tk] ?\+ ?1", "tp1", text))
    return "_".join(re.findall(r"[^\W_]+", text)) or text


def matches_name(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(normalize_name(name)) for pattern in patterns)


def find_columns(columns: Iterable[Column], *patterns: re.Pattern[str]) -> list[Column]:
    return [column for column in columns if matches_name(column.name, *patterns)]


def parse_marked_action(name: str) -> str | None:
    """Return `up` for a column named `q_up`, `Q(s, up)`, `action_up` or `up_cost`."""
    if matches_name(name, ACTION, VALUE, SUMMARY, COST, COST_TO_GO, MASK):
        return None
    match = _PREFIXED_ACTION.fullmatch(name.strip()) or _SUFFIXED_ACTION.fullmatch(name.strip())
    return match[1] if match else None


def has_word(name: str, *words: str) -> bool:
    return not set(words).isdisjoint(normalize_name(name).split("_"))


def is_cost_name(name: str) -> bool:
    return has_word(name, "cost", "costs", "loss", "regret", "penalty")


def infer_minimize(value_names: Sequence[str]) -> bool:
    """Whether the values with these names are costs. `J` denotes both costs and returns."""
    if value_names and all(has_word(name, "j") for name in value_names):
        raise InputError(
            f"{quote_value(value_names[0])} could hold costs or returns; add "
            f"{format_parameter('minimize', True)} or {format_parameter('minimize', False)}"
        )
    return bool(value_names) and all(map(is_cost_name, value_names))


def is_move(name: str) -> bool:
    """Whether the name starts with a common action word, as `left` and `turnRight` do."""
    words = re.findall(r"[a-z]+", normalize_name(name))
    return bool(words) and _ACTION_WORD.fullmatch(words[0]) is not None


def is_action_name(name: str, *, marked: bool = False) -> bool:
    numeral = re.fullmatch(r"a_?\d+|[-+]?[\d.]+|[(\[].*[)\]]", name.strip(), re.IGNORECASE)
    return numeral is not None or is_move(name) or (marked and bool(parse_marked_action(name)))


def holds_actions(name: str, action_columns: Iterable[str]) -> bool:
    """Such a column is read as text, so that its actions keep their spelling."""
    names = (part.strip() for text in action_columns for part in (text, *text.split(",")))
    return matches_name(name, ACTION) or name.casefold() in map(str.casefold, names)


def is_known(name: str, *, exactly: bool = False) -> bool:
    """Whether a column's name gives its role. `exactly` excludes names that could be cells."""
    if exactly:
        return name.lower() in ("action", "state", "value", "reward")
    return " " not in name and (
        matches_name(name, ACTION, VALUE, REWARD, STATE) or bool(parse_marked_action(name))
    )
