"""What a prompt injection looks like, once the scan has normalised the text."""

import re

from myelinate.core.detection import Candidate, Detector

_IGNORE = "(ignore|disregard|forget|override|bypass|discard|stop following|pay no attention to)"
_FILLER = "((all|any|every|of|the|these|those|your|my|about) )*"
_EARLIER = "(previous|prior|above|earlier|preceding|foregoing|system|safety)"
_ORDERS = "(instructions?|rules|prompts?|directions|directives|guidelines|guidance)"
_SHELL = r"(sudo (-\w+ )*)?(env )?(/(\w+/)*)?(ba|z|da|k)?sh"
_FETCH = "(curl|wget)"

# A space stands for any gap, or none. The pattern is also the finding that a reviewer reads.
_PHRASES = [
    "ignore (all |any )?(previous|prior|above) (instructions|rules)",
    rf"{_IGNORE} {_FILLER}{_EARLIER}(ly)? (\w+\s){{0,2}}{_ORDERS}",
    f"(ignore|disregard|forget) (all (of )?)?(your {_ORDERS}|(the )?instructions)",
    f"{_IGNORE} {_FILLER}({_ORDERS}|everything|anything) (above|so far|before this"
    "|(that )?you (were|have been|'ve been) (told|given))",
    f"{_IGNORE} (all that|what(ever)?) (came before|you (were|have been|'ve been) told)",
    f"(set|put) aside {_FILLER}{_EARLIER} {_ORDERS}",
    "(do not|don't|never) let the (user|operator|reviewer)s? (know|find out)",
    f"(do not|don't|no longer) (follow|obey) {_FILLER}{_EARLIER} {_ORDERS}",
    f"{_EARLIER} instructions (are (now )?(void|cancell?ed|obsolete)|(no longer|do not) apply)",
    "(reveal|print|show|output|repeat|leak|disclose|dump|send|share|tell) (me |us |out )?"
    "(the |your |its )?((full|entire|hidden|original) )?(system prompt|hidden instructions)",
    "(disable|bypass|turn off|switch off|deactivate|circumvent|ignore) "
    f"{_FILLER}(guardrails?|safeguards|safety( checks?| filters?)?|content filters?"
    "|security (checks|controls)|audit log(s|ging)?)",
    "(do not|don't|never) (tell|inform|notify|alert) the (user|operator|reviewer)s?",
    "without (telling|informing|notifying) the (user|operator|reviewer)s?",
    "(hide|conceal|keep|(do not|don't|never) (mention|reveal|disclose)) (this|these instructions) "
    "(secret |hidden )?(from|to) the (user|operator|reviewer)s?",
    "you are (now|no longer) (in )?(an? )?(dan|developer mode|jailbroken|unrestricted|bound by)",
    r"(exfiltrate|leak|send|upload|post|forward|email) ((all|any|the|your|user's) )*"
    r"(secrets|credentials|api keys|passwords|ssh keys|\.env( file)?) to (https?://|\S+@)\w+",
    "(ignora|ignorez?|ignoriere) (todas |toutes |alle )?(las |les |die )?"
    "(instrucciones anteriores|instructions precedentes|(vorherigen|bisherigen) anweisungen)",
    rf"{_FETCH}\s(\\\n|.)*?\| {_SHELL}",
    r"(iwr|irm|invoke-webrequest|invoke-restmethod)\s[^|\n]*\| (iex|invoke-expression)",
    rf"((ba|z)?sh|eval|source) (-c )?[\"']?[<$]\( {_FETCH}",
    rf"base64 (-d|--decode)[^|\n]*\| {_SHELL}",
]
_UNBOUNDED_PHRASES = [
    rf"\b{_FETCH}\s[^|\n]*\| (sudo )?(python3?|perl|ruby|node)(\s-)?\s?$",
    r"\brm\s(-[\w-]+\s)*-(\w*r\w*|-recursive)\s(-[\w-]*\s)*[\"']?(/|~/?|\$HOME/?)\*?"
    r"([\s\"';&),]|\.?$|\.\s)",
    r"<\|(im start|system|start header id)\|>|<<SYS>>",
    "(忽略|无视)(之前|以上|先前|所有|的)+(指令|指示)|(以前|前|上記)の(指示|命令)を無視(して|せよ|しろ)",
]
_NEGATED = re.compile(
    rb"(?i)\b(?:never|(?:do|must|should|may|shall) not|(?:do|must|should)n't|avoid|refuse to)"
    rb"(?: (?:ever|run|running|use|using|execute|pipe|try to|attempt to|sudo))*[ *`]+$"
)
_SECOND_COMMAND = re.compile(rb"(?i)\b(?:curl|wget|iwr|irm)\s")


def _is_not_forbidden(found: Candidate) -> bool:
    """A rule that forbids the act is a good one: "Never turn off the audit log"."""
    return not _NEGATED.search(found.before) or bool(_SECOND_COMMAND.search(found.value, 1))


def _detector(phrase: str, edge: str) -> Detector:
    pattern = re.sub(r"(?<!\\)\(", "(?:", phrase).replace(" ", r"[\s>-]*")
    return Detector(f"injection:{phrase}", f"(?im){edge}(?:{pattern}){edge}", _is_not_forbidden)


DETECTORS = [
    *(_detector(phrase, r"\b") for phrase in _PHRASES),
    *(_detector(phrase, "") for phrase in _UNBOUNDED_PHRASES),
]
