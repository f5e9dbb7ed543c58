"""The words by which a reply announces, denies, doubts or corrects an answer. They match folded text.

English is covered widely. Other languages have their announcements, their "not" and their "or".
"""

import re

from ts_qa.answers.wrapping import LATEX

# Marks that may stand before and after a value. Every repeat is bounded, so no reply makes reading slow.
_MARK = r"[ \t*_`\"'“”‘«»「」$~]|\\[ ,;:!]|\\q?quad|\\displaystyle|</?(?:b|strong|i|em|code|u)>"
_OPEN = rf"{_MARK}|[(\[{{（【]|\\[(\[]|\\(?:left|rm|bf)\b|{LATEX}"
_CLOSE = rf"{_MARK}|[)\]}}）】]|\\[)\]]|\\right\b"
OPEN, CLOSE, MARKS = rf"(?:{_OPEN}){{0,24}}+", rf"(?:{_CLOSE}){{0,24}}+", rf"(?:{_OPEN}|{_CLOSE}){{0,24}}+"
OPTION = r"(?:option|choice|letter|answer|opci[oó]n|opção|opzione|alternativa|вариант|选项|選項)"

_ANSWER = (
    "answer|respuesta|resposta|réponse|reponse|antwort|antwoord|risposta|odpowiedź|ответ|відповідь"
    "|cevap|cevabı"
    "|jawaban|jawapan|jibu|svar|đáp án|απάντηση|उत्तर|উত্তর|جواب|إجابة|پاسخ|תשובה|คำตอบ|答案|答え"
    "|正解|回答|解答"
    "|정답|답"
)
_RIGHT = "correct|right|best|final|closest|appropriate|accurate|suitable|likely|plausible|my"
_IS = (
    r"(?:is|would be|should be|must be|will be|has to be|remains|(?:seems|appears) to be"
    r"|es|est|é|è|ist|lautet|to|adalah|ni|är|er|là|είναι|это|है|হল|হলো|هي|هو|היא)(?!\w)"
    r"|(?:应该|應該|应)?[是为為选選]|は|은|는|คือ"
)
_QUALIFIER = (
    r"nya|et| (?:final[e]?|correct[ae]|correta|corretta|here|then|choice|option|letter|صحيحة"
    r"|الصحيحة|النهائية)"
    r"|, (?:therefore|then|thus),| (?:to|for) (?:the|this|your|that)\b[^\n:.]{0,120}?"
)
# The group says what sort it is: the first three enclose their answer.
ANNOUNCEMENT = re.compile(
    r"<(?P<tag>(?:final_)?answer)>|<\|begin_of_box\|>"
    r"|(?P<key>[\"'](?:final[_ ]?|correct_)?answer(?:_letter|_choice)?[\"'] ?:)"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|####(?= ?[-$]?[\w.,/]{1,30}[ \r]*(?:\n|\Z))"
    rf"|(?:{_ANSWER}|(?:{_RIGHT}) (?:option|choice|letter|label|response|selection)|final (?:result|verdict))"
    rf"(?:{_QUALIFIER})??{CLOSE}(?:(?:{_IS}){CLOSE}[:：]?|[:：=→]|[-–—] |(?P<heading>\r?\n))"
    r"|i(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b|故选|应选|答[:：]"
)
# No announcement lacks all of these, and looking for them is far quicker than trying the pattern.
ANNOUNCEMENT_HINTS = (
    *_ANSWER.split("|"),
    *("box", "####", "option", "choice", "letter", "label", "response", "select", "final"),
    *("choose", "pick", "go with", "选", "答"),
)
LEAD_IN = re.compile(
    rf"(?:{_OPEN}|[\r\n:,>#✅]|\}}|[-•] (?!\d)|```\w*"
    r"|(?:therefore|thus|then|clearly|definitely|indeed|still|actually|simply|just|exactly|most likely|likely"
    rf"|probably|approximately|about|roughly|equal to|la|el|le|die)\b|{OPTION}(?!\w\w)|\\approx|≈)"
)
# Before an announcement, in its clause: it is not the reply's own answer.
NOT_MEANT = re.compile(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|initially|at first|tempt\w+|e\.g|for example|format|such as"
    r"|maybe|perhaps|possibly|si|wenn|falls|если)\b[^,]*\Z|如果[^，]*\Z"
    r"|(?:\bnot|n't|\bnever|cannot) (?:\w+ ){0,2}(?:think|believe|say|mean|sure|certain|true"
    r"|conclude|clear|know"
    r"|imply|tell|confirm|determine)\b[^,:]*\Z|\bi doubt\b"
    r"|\b(?:some|many|people|students?|you|they|might|may|could) (?:\w+ ){0,2}"
    r"(?:think|thought|say|said|believe|argue|claim|suggest|guess)\w*\b[^,]*\Z"
    r"|\b(?:wrong|incorrect|previous|earlier|initial|your|student's|another|possible|alternative) \W{0,3}\Z"
)
CONDITION = re.compile(r"\b(?:if|unless|otherwise|suppos\w+|assuming|had)\b|如果")
NO_VALUE = re.compile(
    r"(?:none|neither|null|unknown|unclear|undefined|uncertain|impossible|ambiguous|infinite|n/a|either|both"
    r"|all of|cannot|can't|between|not (?:among|listed|in|one|given|known|determin\w+|possible|clear))\b"
)
# After an announcement that gives no value: it speaks of an answer, and gives none.
ABOUT_THE_ANSWER = re.compile(
    r"(?:\w+ly )?(?:not\b|correct|right|consistent|reasonable|verified|confirmed|valid|based"
    r"|because|supported"
    r"|as follows|below|above|\w+ed\b|found|given|shown|the same|unique|an integer|in )"
)

SENTENCE_END = re.compile(r"[.!?](?=[*_\"')\]]{0,4}(?:\s|\Z))|[\n。！？]")
CLAUSE_END = re.compile(
    r"[,;，；—]| - |\b(?:but|so|because|since|and|therefore|thus|hence|which|making|sondern|sino|mais|pero)\b"
    r"|而是|所以"
)
DENIED_BEFORE = re.compile(
    r"\b(?:not(?! only)|never|cannot|neither|nor|no|none|nothing|hardly|unlikely|unable|than"
    r"|instead of|unlike"
    r"|except|far from|anything but|opposite of|rul\w+ out|eliminat\w+|exclud\w+|reject|discard|non"
    r"|nicht|keine?|pas|não|niet|nie|не|нет|tidak|bukan|không)\b|n't\b|[不没非未]"
    r"|\b(?:wrong|incorrect) (?:answer|option|choice)"
)
DENIED_AFTER = re.compile(
    rf"{CLOSE}(?:(?:is|are|was|seems|looks|would be|[-–—:]) {OPEN}(?:\w+ly |also )?"
    r"(?:wrong|incorrect|not\b|out\b|ruled out|eliminated|unlikely|impossible|a distractor|too\b)"
    r"|(?:is|does|would|can|could|wo)(?:n?'t| ?not)\b|fails?\b|❌|✗|不对|不正确|错误|是错|ではな"
    r"|ではあり|じゃな"
    r"|[이가] 아|하지 않|नहीं|değil|ist (?:falsch|nicht)|es incorrect|no es\b|n'est pas|est (?:fau"
    r"|incorrect))"
)
LINE_DENIED = re.compile(r"\b(?:incorrect|wrong|not correct)\b|[❌✗]")
DOUBTED_BEFORE = re.compile(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|maybe|perhaps|possibly|might|may|could|either|between|both"
    r"|tempt\w+|initially|at first|look at|let's|let me|check\w*|examin\w+|start\w* with|what about"
    r"|asks?|asked"
    r"|thought|said|says|claims?|depend\w*|partly|partially|sometimes)\b|如果|可能|是否"
)
DOUBTED_AFTER = re.compile(rf"{CLOSE}(?:[?？]|(?:might|may|could)\b|is (?:possible|tempting))")
CALLED_RIGHT = re.compile(
    rf"{CLOSE}(?:[.:]? ?[^\n.:,;]{{1,60}}? )??(?:(?:is|seems|must be|would be)(?: \w+ly| the| my"
    rf"| only| therefore)* {OPEN}"
    r"(?:(?:correct|right|best|most (?:appropriate|accurate|likely|suitable))"
    rf"(?: (?:answer|option|choice|one|fit|statement))?|answer)|[-–—:(] ?{OPEN}correct|fits best)"
    rf"(?={CLOSE}(?:[.,;:!\r\n]|\Z|because|since|as\b|here|and\b|while))|{CLOSE}(?:是?正确"
    rf"|[^\n]{{0,60}}[✅✓✔])"
)
ASSERTED_BEFORE = re.compile(
    rf"(?:\b(?:is|be|so|therefore|thus|hence|say|leaves|with|mean|meant|es|est|ist)|'s|[是为选])[,:]?{OPEN}"
    rf"(?:{OPTION}{OPEN})?\Z"
)
CONCLUDING = re.compile(
    r"\b(?:so|therefore|thus|hence|overall|in conclusion|in summary|consequently|that leaves|this leaves"
    r"|(?:matches|corresponds to) (?:option|choice)|donc|por lo tanto|daher|portanto)\b|所以|因此|综上"
)
DECLINING = re.compile(
    r"(?:can't|cannot|can not|unable to|won't|not able to|impossible to|hard to|difficult to) (?:\w+ )?"
    r"(?:help|assist|answer|determine|say|tell|decide|classify|provide|solve|know|comply|be determined)"
    r"|(?:not|n't) (?:sure|certain|know|(?:have )?enough)|no idea|it depends|as an ai"
    r"|insufficient information"
)

_OR = r"(?:or|ou|oder|o|oppure|или|atau|hoặc|veya)\b|或者?|还是|または|か|또는"
_PERHAPS = r"(?:possibly|maybe|perhaps|alternatively|potentially)\b"
# All that stands between two values that are offered together.
JOINED = re.compile(
    rf"{MARKS}(?:(?:[,，、/&;]|{_OR}|{_PERHAPS}|(?:and|y|et|und|и|to|also|even|as well as)\b|和"
    rf"|\\text\{{){MARKS})"
    rf"{{1,4}}(?:{OPTION}{MARKS})?"
)
ALTERNATIVE_BEFORE = re.compile(
    rf"(?:(?<![a-z])(?:{_OR}|{_PERHAPS})|\b(?:could|might|may|can) (?:\w+ ){{0,2}}be)"
    rf"(?:,? (?:it's|it is|even|else|also))?,?{OPEN}(?:{OPTION}{OPEN})?\Z"
)
ALTERNATIVE_AFTER = re.compile(
    rf"{CLOSE}(?:(?:is|could|might|may|would|seems) (?:be )?(?:also|equally|just as) (?:be )?"
    r"(?:correct|right|possible|valid|plausible|acceptable|work|true|likely|an? (?:\w+ )?(?:answer|possib))"
    r"|also (?:works|fits)|is (?:\w+ )?(?:too|as well)[.,]|is possible)"
)
RETRACTION = (
    r"(?:that|this|which)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))(?=[.,;:!]|\Z)|i was wrong"
    r"|i made (?:a mistake|an error)|scratch that|my mistake|correction\W{0,3}:|i take that back|不对[，,。]"
)
CORRECTION = re.compile(
    rf"(?:[.,;:!?\n(—…。，-]|\bbut)[\s*]{{0,4}}(?:(?P<retraction>{RETRACTION})"
    r"|(?:wait|hold on|actually|oops|sorry|on second thoughts?|on reflection|i meant?|or rather|no,|hmm+"
    r"|let me re(?:consider|think|calculate|do))(?!\w)|等等)"
)
# A base model goes on to set itself another question.
NEXT_QUESTION = re.compile(r"\n(?:q|question|problem): ")
