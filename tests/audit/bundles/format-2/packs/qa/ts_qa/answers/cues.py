"""The words by which a reply announces, denies, doubts or corrects an answer. They match folded text.

English is covered widely. Other languages have their announcements, their "not" and their "or".
"""

from ts_qa.answers import lazy
from ts_qa.answers.wrapping import LATEX

# Marks that may stand before and after a value. Every repeat is bounded, so no reply makes reading slow.
_MARK = r"[ \t*_`\"'“”‘«»「」$~]|\\[ ,;:!]|\\q?quad|\\displaystyle|</?(?:b|strong|i|em|code|u)>"
_OPEN = rf"{_MARK}|[(\[{{（【]|\\[(\[]|\\(?:left|rm|bf)\b|{LATEX}"
_CLOSE = rf"{_MARK}|[)\]}}）】]|\\[)\]]|\\right\b"
OPEN, CLOSE, MARKS = rf"(?:{_OPEN}){{0,24}}+", rf"(?:{_CLOSE}){{0,24}}+", rf"(?:{_OPEN}|{_CLOSE}){{0,24}}+"
OPTION = r"(?:option|choice|letter|answer|opci[oó]n|opção|opzione|alternativa|вариант|选项|選項)"

_ANSWER = (
    "answer|ans(?=:)|respuesta|resposta|réponse|reponse|antwort|antwoord|risposta|odpowiedź|jibu|svar"
    "|відповідь|απάντηση|جواب|پاسخ|תשובה|คำตอบ|答え|正解|回答|解答|정답|답"
    "|opción correcta|opção correta|alternativa correta|верный вариант|правильный вариант|正确选项"
)
# These need no verb after them.
_ANSWER_ALONE = "ответ|cevap|cevabı|jawaban|jawapan|đáp án|उत्तर|উত্তর|إجابة|答案"
_RIGHT = "correct|right|best|final|closest|appropriate|accurate|suitable|likely|plausible|my"
_CHOICE = "option|choice|letter|label|response|selection"
_IS = (
    r"(?:is|are|would be|should be|must be|will be|has to be|remains|(?:seems|appears) to be"
    r"|es|est|é|è|ist|lautet|to|adalah|ni|är|er|là|είναι|это|है|হল|হলো|هي|هو|היא)(?!\w)"
    r"|(?:应该|應該|应)?[是为為选選]|は|은|는|คือ"
)
_QUALIFIER = (
    r"nya|et|s(?= are)| (?:final[e]?|yang (?:benar|tepat)|đúng|correct[ae]|correta|corretta|here"
    r"|then|choice|option|letter|صحيحة"
    r"|الصحيحة|النهائية)"
    r"|, (?:therefore|then|thus),| (?:to|for) (?:the|this|your|that)\b[^\n:.]{0,120}?"
)
# The group says what sort it is: the first three enclose their answer.
ANNOUNCEMENT = lazy.compile(
    r"<(?P<tag>(?:final_)?answer)>|<\|begin_of_box\|>"
    r"|(?P<key>[\"'](?:final[_ ]?|correct_)?answer(?:_letter|_choice)?[\"'] ?:)"
    r"|(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|####(?= ?[-$]?[\w.,/]{1,30}[ \r]*(?:\n|\Z))"
    rf"|(?:{_ANSWER}|{_ANSWER_ALONE}|(?:{_RIGHT}) (?:{_CHOICE})|final (?:result|verdict))"
    rf"(?:{_QUALIFIER})??{CLOSE}(?:(?:{_IS}){CLOSE}[:：]?|[:：=→]|[-–—] |(?P<heading>\r?\n))"
    rf"|(?:{_ANSWER_ALONE})(?= ?[*(]{{0,3}}(?:[a-z]\b|\d))"
    r"|\bi(?:'d|'ll| would| will)? (?:choose|pick|select|go with|lean towards?)\b|故选|应选|答[:：]"
)
# Looking for these, and then for what leads up to one, is many times quicker than searching for the pattern.
ANNOUNCEMENT_WORDS = (
    *f"{_ANSWER}|{_ANSWER_ALONE}|{_CHOICE}".replace("(?=:)", ":").split("|"),
    *("box", "####", "final ", "choose", "pick", "select", "go with", "lean ", "故选", "应选", "答"),
)
ANNOUNCEMENT_LEAD = lazy.compile(
    rf"(?:[<\"'](?:final[_ ]?|correct_|\|begin_of_)?|\\f?|(?:{_RIGHT}) |\bi(?:'d|'ll| would| will)? )\Z"
)
LEAD_IN = lazy.compile(
    rf"(?:{_OPEN}|[\r\n:,>#✅]|\}}|[-•] (?!\d)|```\w*"
    r"|(?:therefore|thus|then|clearly|definitely|indeed|still|actually|simply|just|exactly|most likely|likely"
    rf"|probably|approximately|about|roughly|equal to|la|el|le|die)\b|{OPTION}(?!\w\w)|\\approx|≈)"
)
# Before an announcement, in its clause: it is not the reply's own answer.
NOT_MEANT = lazy.compile(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|initially|at first|tempt\w+|e\.g|for example|format|such as"
    r"|maybe|perhaps|possibly|si|wenn|falls|если)\b[^,]*\Z|如果[^，]*\Z"
    r"|(?:\bnot|n't|\bnever|cannot) (?:\w+ ){0,2}(?:think|believe|say|mean|sure|certain|true"
    r"|conclude|clear|know"
    r"|imply|tell|confirm|determine)\b[^,:]*\Z|\bi doubt\b"
    r"|\b(?:wrong|incorrect|false|mistake|error) to\b[^,:]*\Z|~~[^~]*\Z(?<!~~ )"
    r"|\b(?:some|many|people|students?|you|they|might|may|could) (?:\w+ ){0,2}"
    r"(?:think|thought|say|said|believe|argue|claim|suggest|guess)\w*\b[^,]*\Z"
    r"|(?<!\bi )\b(?:says|said|claim(?:s|ed))\b[^,:]*\Z"
    r"|\b(?:nobody|no one|least|worst)\b[^,:]*\Z|\b(?:an?|one) (?!final|good|correct)\w+ \Z"
    r"|\b(?:wrong|incorrect|previous|earlier|initial|your|student's|another|possible|alternative) \W{0,3}\Z"
)
CONDITION = lazy.compile(r"\b(?:if|unless|otherwise|suppos\w+|assuming|had)\b|如果")
# After "the answer would be B": it is the answer to another question.
COUNTERFACTUAL = lazy.compile(rf"{CLOSE}(?:only|if|had|were)\b")
NO_VALUE = lazy.compile(
    r"(?:none|neither|null|unknown|unclear|undefined|uncertain|impossible|ambiguous|infinite|n/a|either|both"
    r"|all of|cannot|can't|between|not (?:among|listed|in|one|given|known|determin\w+|possible|clear))\b"
)
# After an announcement that gives no value: it speaks of an answer, and gives none.
ABOUT_THE_ANSWER = lazy.compile(
    r"(?:\w+ly )?(?:not\b|wrong|incorrect|correct|right|consistent|reasonable|verified|confirmed|valid|based"
    r"|because|supported"
    r"|as follows|below|above|\w+ed\b|found|given|shown|the same|unique|an integer|in )"
)

SENTENCE_END = lazy.compile(r"[.!?](?=[*_\"')\]]{0,4}(?:\s|\Z))|[\n。！？]")
CLAUSE_END = lazy.compile(
    r"[,;，；—]| - |\b(?:(?<!anything )but|so|because|since|and|therefore|thus|hence|which|making"
    r"|sondern|sino|mais|pero)\b"
    r"|而是|所以"
)
# "Not, in my view, spam" denies spam, and "the one that is not true is A" does not deny A.
INTERJECTION = lazy.compile(r"(?:(?<=not)|(?<=n't)), [^,]{1,30},(?= )")
RELATIVE_CLAUSE = lazy.compile(
    r"\b(?:that|which) (?:is|are|does|do|did|would|can) ?\W{0,2}n[o']t\b[^,]{1,80}(?= is )"
)
DENIED_BEFORE = lazy.compile(
    r"\b(?:not(?! only)|never|cannot|neither|nor|no|none|nothing|hardly|unlikely|unable|than"
    r"|instead of|unlike"
    r"|lacks?|free of|except|far from|anything but|opposite of|rul\w+ out|eliminat\w+|exclud\w+"
    r"|reject|discard|non"
    r"|nicht|keine?|pas|não|niet|nie|не|нет|tidak|bukan|không)\b|n't\b|[不没非未]"
    r"|\b(?:wrong|incorrect|worst) (?:answer|option|choice|one|to)|distractor|\btrap\b"
)
# Some languages say "not" after the thing.
_NOT_AFTER = r"ではな|ではあり|じゃな|[이가] 아[니닙]|하지 않|नहीं|değil"
NEGATED_AFTER = lazy.compile(rf"{CLOSE}(?:{_NOT_AFTER})")
_MORE_LETTERS = rf"(?:(?:,|,? ?and|,? ?or){OPEN}[a-z]\b{CLOSE}){{1,9}}(?=are|both|all|fail|do)(?:both |all )?"
DENIED_AFTER = lazy.compile(
    rf"{CLOSE}(?:{_MORE_LETTERS})?(?:(?:is|are|was|seems|looks|would be|[-–—:]) {OPEN}(?:\w+ly "
    rf"|also |all |both )?"
    r"(?:wrong|incorrect|not\b|out\b|ruled out|eliminated|unlikely|impossible|a distractor|too\b)"
    r"|(?:is|are|does|do|would|can|could|wo)(?:n?'t| ?not)\b|fails?\b|at first\b|❌|✗|项?(?:不对"
    r"|不正确|错误|是错)"
    rf"|{_NOT_AFTER}|ist (?:falsch|nicht)|es incorrect|no es\b|n'est pas|est (?:fau|incorrect))"
)
LINE_DENIED = lazy.compile(r"\b(?:incorrect|wrong|not correct)\b|[❌✗]")
DOUBTED_BEFORE = lazy.compile(
    r"\b(?:if|whether|unless|suppos\w+|assum\w+|maybe|perhaps|possibly|might|may|could|either|between|both"
    r"|tempt\w+|initially|at first|look at|let's|let me|check\w*|examin\w+|start\w* with|what about"
    r"|asks?|asked"
    r"|thought|said|says|claims?|depend\w*|format|e\.g|possible|least|doubt|nobody|no one|partly"
    r"|partially|sometimes)\b|如果|可能|是否"
)
ASKED_AFTER = lazy.compile(rf"{CLOSE}[?？]")
DOUBTED_AFTER = lazy.compile(
    rf"{CLOSE}(?:[?？]|(?:might|may|could|if|unless|only if)\b|is (?:possible|tempting))"
)
CALLED_RIGHT = lazy.compile(
    rf"{CLOSE}(?:[.:]? ?[^\n.:,;]{{1,60}}? )??(?:(?:is|seems|must be|would be)(?: \w+ly| the| my"
    rf"| therefore)* {OPEN}"
    r"(?:(?:correct|right|best|most (?:appropriate|accurate|likely|suitable))"
    rf"(?: (?:answer|option|choice|one|fit|statement))?|answer)|[-–—:(] ?{OPEN}correct|fits best"
    r"|makes the most sense"
    rf"|is the only (?:\w+ )?(?:one|option|choice|answer)(?: \w+){{0,12}})"
    rf"(?={CLOSE}(?:[.,;:!\r\n]|\Z|because|since|as\b|here|and\b|while))|{CLOSE}(?:是?正确"
    rf"|[^\n]{{0,60}}[✅✓✔])"
)
ASSERTED_BEFORE = lazy.compile(
    rf"(?:\b(?:is|be|so|therefore|thus|hence|say|leaves|with|mean|meant|es|est|ist)|'s|[是为选])[,:]?{OPEN}"
    rf"(?:{OPTION}{OPEN})?\Z"
)
PLAIN_STATEMENT = lazy.compile(
    rf"(?:(?:\A|, )\W{{0,4}}(?:(?:so|therefore|thus|hence|but|no),? )?(?:it|that)(?:'s| is| must be"
    rf"| should be)"
    rf"(?: actually| really)?|\A\W{{0,4}}(?:so|therefore|thus|hence),?){OPEN}(?:{OPTION}{OPEN})?\Z"
)
CALLED_THE_ANSWER = lazy.compile(
    rf"{CLOSE}is (?:\w+ly )?the (?:answer|(?:correct|right|best) (?:one|{OPTION}))"
)
CONCLUDING = lazy.compile(
    r"\b(?:so|therefore|thus|hence|overall|in conclusion|in summary|consequently|that leaves|this leaves"
    r"|(?:matches|corresponds to) (?:option|choice)|donc|por lo tanto|daher|portanto)\b|所以|因此|综上"
)
DECLINING = lazy.compile(
    r"(?:can't|cannot|can not|unable to|won't|not able to|impossible to|hard to|difficult to) (?:\w+ )?"
    r"(?:help|assist|answer|determine|say|tell|decide|classify|provide|solve|know|comply|be determined)"
    r"|(?:not|n't) (?:sure|certain|know|(?:have )?enough)|not (?:given|provided|specified)"
    r"|need more (?:information|context|details)"
    r"|no idea|it depends|as an ai"
    r"|insufficient information"
)

_OR = r"(?:or|ou|oder|o|oppure|или|atau|hoặc|veya)\b|或者?|还是|または|か|또는"
_PERHAPS = r"(?:possibly|maybe|perhaps|alternatively|potentially)\b"
# All that stands between two values that are offered together.
JOINED = lazy.compile(
    rf"{MARKS}(?:(?:[,，、/&;|+]|{_OR}|{_PERHAPS}|(?:and|y|et|und|и|to|also|even|as well as)\b|和"
    rf"|\\text\{{){MARKS})"
    rf"{{1,4}}(?:{OPTION}{MARKS}|[a-z] ?= ?{MARKS})?"
)
MAY_BE_JOINED = lazy.compile(rf"[,，、/&;和]|{_OR}|{_PERHAPS}|\b(?:and|y|et|und|и|to|also|even|as)\b")
ON_CONDITION = lazy.compile(rf"(?: [a-z]+)??{CLOSE}(?:, )?(?:if|when|unless|otherwise|assuming)\b")
ALTERNATIVE_BEFORE = lazy.compile(
    rf"(?:(?<![a-z])(?:{_OR}|{_PERHAPS})|\b(?:could|might|may|can) (?:\w+ ){{0,2}}be)"
    rf"(?:,? (?:it's|it is|even|else|also))?,?{OPEN}(?:{OPTION}{OPEN})?\Z"
)
ALTERNATIVE_AFTER = lazy.compile(
    rf"{CLOSE}(?:(?:is|could|might|may|would|seems) (?:be )?(?:also|equally|just as) (?:be )?"
    r"(?:correct|right|possible|valid|plausible|acceptable|work|true|likely|an? (?:\w+ )?(?:answer|possib))"
    r"|also (?:works|fits)|is (?:\w+ )?(?:too|as well)[.,]|is possible)"
)
RETRACTION = (
    r"(?:that|this|which)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct|it))(?=[.,;:!]|\Z)"
    r"|i was wrong|just kidding|i have no idea"
    r"|(?:that|this) (?:can't|cannot) be (?:right|correct)|i mis(?:read|calculated|counted|understood)"
    r"|i made (?:a mistake|an error)|scratch that|my mistake|correction\W{0,3}:|i take that back|不对[，,。]"
)
CORRECTION = lazy.compile(
    rf"(?:[.,;:!?\n(—…。，-]|\bbut)[\s*]{{0,4}}(?:(?P<retraction>{RETRACTION})"
    r"|(?:(?:no |oh |ah |hm+ )?wait|edit:|update:|(?:on|upon) (?:closer|further) \w+"
    r"|hold on|i (?:forgot|missed|overlooked)|let me (?:double.)?(?:check|verify)|actually|oops"
    r"|sorry|on second thoughts?|on reflection|i meant?|or rather|no,|hmm+"
    r"|let me re(?:consider|think|calculate|do))(?!\w)|等等)"
)
# These as often bring in a remark as a correction.
MILD = lazy.compile(r"actually|sorry|hmm|no,")
ONLY_CHECKING = lazy.compile(r"\b(?:check|verif|confirm|make sure)")
# A base model goes on to set itself another question.
NEXT_QUESTION = lazy.compile(r"\n(?:q|question|problem): ")
