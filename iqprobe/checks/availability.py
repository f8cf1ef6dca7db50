"""Tell an endpoint that is busy or out of credit from one that is broken."""

import re
from typing import Literal, NamedTuple

from iqprobe.checks.rejections.table import name_rejection
from iqprobe.checks.server_error import ServerError, read_server_error
from iqprobe.core.result import Result

Reason = Literal["no_credit", "quota_used", "request_too_large", "rate_limit", "overload", "loading", "upstream_down"]


class Signs(NamedTuple):
    """How providers report one reason for being unavailable. Case is ignored."""

    reason: Reason
    statuses: tuple[int, ...]
    labels: str  # a pattern for the error's code or type, with the punctuation taken out
    phrases: tuple[str, ...]  # patterns for the error's message


_SERVICE = r"\b(servers?|service|engine|model|system|cluster|backend|upstream|provider|api|endpoint|deployment)"
_IS_NOW = r"( is| are)?( currently| temporarily| still| too)*"

# The first row that fits gives the reason, so the reasons that waiting does not cure come first.
SIGNS = (
    Signs("no_credit", (402,),
        r"insufficient(user)?(quota|balance|credit|funds)|arrearage|accountoverdue|creditserror|paymentrequired"
        r"|billing(error|notactive|hardlimit)|budgetexceeded|exceededcurrentquota|freetieronly",
        (
            r"\b(insufficient|not enough|out of|no remaining|no more) (\w+ )?(balance|credits?|funds|quota)\b",
            r"\b(balance|credits?|quota) (is |are |has been |have been )?"
            r"(too low|insufficient|not enough|exhausted|depleted|used up)",
            r"\b(used all|depleted your|exhausted (your|its)) [\w ]{0,30}(credits|quota)|have any credits",
            r"exceeded your (current quota|monthly included credits)|budget (has been )?exceeded|exceeded ?budget",
            r"account is in good standing|overdue (balance|payment|account)|account overdue|payment required",
            r"\b(spend(ing)?|billing( hard)?|credit|key) limit (has been |was )?(reached|exceeded)",
            r"reached (your|its) [\w ]{0,20}(spending|usage) limit|free tier [\w ]{0,20}exhausted",
            r"(余额|餘額|额度|額度|配额|积分|资源包)已?经?(不足|不够|用尽|用完|耗尽)|欠费|欠費|请充值|无可用资源包",
        )),
    Signs("quota_used", (),
        r"usagelimit(reached|exceeded)|(daily|monthly|free)(quota|limit)(exceeded|reached)|setlimitexceeded",
        (
            r"\b(daily|weekly|monthly|total) (\w+ )?(limit|quota) (has been |is )?(reached|exceeded)",
            r"usage limit (has been |is )?(reached|exceeded)|(hit|reached) your (\w+ )?(usage|daily|weekly) limit",
            r"(今日|当日|每日|每周|每月).{0,12}(上限|限额)|使用上限",
        )),
    Signs("rate_limit", (429,),
        r"ratelimit|toomanyrequests|resourceexhausted|^throttl|quotaexceeded|requestlimitexceeded|^limitrequests"
        r"|limitburstrate|concurrencylimit",
        (
            r"\brate[ -]?limit(ed|ing|error|s? (is |was |has been )?(reached|exceeded|hit)|s?\W*$)",
            r"\b(exceed(ed|s)?|hit|reached|over|due to) [\w' ]{0,40}rate[ -]limit|\brate_limit_(error|exceeded)\b",
            r"too many (concurrent |pending |parallel )?(requests|connections)|\bthrottl(ed|ingexception)\b",
            r"\bresource(_| has been | )exhausted\b|\bquota exceeded|\brate exceeded|too frequent",
            r"\b(request|qps|rpm|tpm|concurrency) limit (reached|exceeded)|\b(requests|tokens) per (min|second|day)",
            r"\b(error code|status( code)?|http):? 429\b",
            r"限流|频率.{0,4}(过高|过快|超|限制|上限)|(过于|太)频繁|请求(过多|过快|太快)|速率限制|请求数限制"
            r"|并发.{0,4}(过高|超|上限|限制)",
        )),
    Signs("loading", (),
        r"model(isloading|loading|notready)",
        (
            rf"{_SERVICE}( \S+)?{_IS_NOW} (loading|being loaded|warming up|starting up|initiali[sz]ing|not ready)\b"
            r"(?! (failed|error))",
            r"^loading model\W*$",
            r"模型.{0,4}(加载中|正在加载|启动中)|正在加载模型",
        )),
    Signs("overload", (408, 502, 503, 504, 529),
        r"overloaded|^(service)?unavailable(error|exception)?$|capacityexceeded|overcapacity|serverbusy|^slowdown$"
        r"|queue(full|exceeded)",
        (
            rf"(^|[:\"'-] ?|{_SERVICE}{_IS_NOW} )overloaded(_error)?\b(?! (function|method|operator))",
            rf"{_SERVICE}{_IS_NOW} (busy|unavailable)\b(?! (in|for|with) )|serviceunavailable(error|exception)",
            r"\b(at|over|out of|insufficient) capacity\b|(tier|server|model) capacity exceeded|no capacity available",
            r"\b(experiencing|under|due to) (\w+ )?(high|heavy) (load|demand|traffic)|queue is full",
            r"no (healthy upstream|slots? available|available (slots?|workers?)|deployments available)",
            r"(系统|服务|服务器|服务端|模型)(当前|正)?(繁忙|忙|过载|暂时?不可用)|负载(已饱和|已满|过高|较高)|访问量过大",
        )),
    Signs("upstream_down", (),
        r"econnrefused|enotfound|ehostunreach|dorequestfailed|upstream(unreachable|unavailable|connect)",
        (
            r"(exception|error)\W+connection error\b|^connection error\W*$|all connection attempts failed",
            r"connection refused|\b(econnrefused|enotfound|ehostunreach)\b|actively refused|connect call failed",
            r"(cannot|can't|could not|failed to|unable to) (connect to|reach) (the )?(host|upstream|backend|provider)",
            r"no such host|name or service not known|failure in name resolution|no route to host",
            r"upstream (connect error|error: do request failed|is (down|unreachable))|(^|: )fetch failed",
            r"name resolution failed|get a peer from the ring-balancer|failed to make http request to provider",
        )),
)  # fmt: skip
FIXES: dict[Reason, str] = {
    "no_credit": "The account has no credit or quota left. Add credit, or use another key.",
    "quota_used": "The quota for this period is used up. Wait until it is renewed, or use another key.",
    "request_too_large": "This one request is larger than the rate limit. Shorten it, or raise the account's limit.",
    "loading": "Wait until the model has finished loading, then try again.",
    "upstream_down": "The gateway answered, but it can't reach the server behind it. Start that server, or correct its "
    "address in the gateway's settings.",
}

# These mean the same as an error's code. A code of 502 does not: gateways give it to any failure of the provider.
_STATUSES_AS_CODES = (402, 429, 503, 529)
_PASSING_REASONS = ("rate_limit", "overload", "loading")
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
_DAILY_LIMIT = re.compile(r"per[ _-]?day|\b[RT]PD\b", re.IGNORECASE)
# Gemini and DashScope report a limit for each minute in the words that OpenAI uses for an empty account.
_SHORT_LIMIT = re.compile(r"per[ _-]?min|retryDelay|retry in \d|#token-limit|allocated quota", re.IGNORECASE)
# What follows these words is the model's output or the request, and so says nothing about the server.
_START_OF_ECHO = re.compile(
    r"(failed to|could not|cannot|unable to|error) (parse|parsing|decode|decoding)|failed_generation|input_value"
    r"|validation (error|failed)|invalid (json|tool call|arguments)|(model|raw) output",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)(["'`])(?:(?P<key>\w+)\1: ?(["']))?(?:\\.|[^\\])*?(?(key)\3|\1)(?!\w)""")
_ERROR_KEY = re.compile(r"(\w+_)?(error|message|msg|detail|code|type|status)", re.IGNORECASE)


def why_unavailable(error: ServerError) -> Reason | None:
    """The reason why the endpoint can't answer now, or None if the error is about something else."""
    labels = [re.sub(r"[\W_]", "", label).lower() for label in error.labels]
    statuses = {error.status, *(status for status in _STATUSES_AS_CODES if str(status) in labels)}
    # A gateway may pass on a template error as a 502, and that error may quote any words.
    names_a_fault = name_rejection(error.text) is not None
    if names_a_fault:
        statuses &= {402, 429}
    words = "" if names_a_fault else _own_words(error.message)
    for signs in SIGNS:
        if (
            not statuses.isdisjoint(signs.statuses)
            or any(re.search(signs.labels, label) for label in labels)
            or any(re.search(phrase, words, re.IGNORECASE) for phrase in signs.phrases)
        ):
            return _corrected_by_period(signs.reason, error)
    return None


def _corrected_by_period(reason: Reason, error: ServerError) -> Reason:
    """The same words can mean a limit for each minute, a limit for each day, or an empty account."""
    if reason in ("no_credit", "rate_limit") and error.status != 402:
        if _TOO_LARGE.search(error.message):
            return "request_too_large"
        if _DAILY_LIMIT.search(error.message + error.details):
            return "quota_used"
        if _SHORT_LIMIT.search(error.message + error.details):
            return "rate_limit"
    return reason


def waiting_can_help(result: Result) -> bool:
    """Whether the endpoint was unavailable for a reason that soon passes, so that a retry may succeed."""
    if result.exchange is None or not any(finding.code == "UNAVAILABLE" for finding in result.findings):
        return False
    if result.reply.has_message and not result.reply.error:
        return True  # the finish reason reported overload
    return why_unavailable(read_server_error(result.exchange, result.reply)) in _PASSING_REASONS


def _own_words(message: str) -> str:
    """The message without what it quotes. An upstream server's error, which a gateway passes on as JSON, stays."""
    before_echo = _START_OF_ECHO.split(message, maxsplit=1)[0]
    return _QUOTED.sub(lambda quoted: quoted[0] if _ERROR_KEY.fullmatch(quoted["key"] or "") else "", before_echo)
