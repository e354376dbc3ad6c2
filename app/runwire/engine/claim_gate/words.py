"""The English words that the claim gate knows."""

# A row is one kind of action. Its key has the words that a tool for it may have in its name, with
# less fitting ones after a slash. Its value is a pattern of the ways to say that it is done.
# An `OUTWARD` action always takes a tool, so "I have …" is a claim even if no tool's name fits.
# The `OTHER` ones may be about the model's own text, as in "I have removed that paragraph".
OUTWARD = {
    "cancel terminate unsubscribe void revoke / delete remove close": "cancell?ed|terminated"
    "|called off|unsubscribed|voided|revoked",
    "refund credit reimburse": "refunded|credited|reimbursed",
    "send mail email message sms text notify post reply / forward invite transfer pay share": "sent"
    "|e-?mailed|mailed|messaged|texted|notified|replied|(?:gone|went) out",
    "forward share / send": "forwarded|shared|passed (?:\\S+ ){0,3}(?:on|along)",
    "invite / add send": "invited",
    "book reserve schedule reservation booking / create add": "booked|reserved|rebooked|scheduled",
    "pay payment transfer charge wire": "paid|transferred|charged|wired",
    "order buy purchase checkout / book": "ordered|bought|purchased",
    "deploy release publish post ship": "deployed|published|rolled out|shipped",
    "restart reboot": "restarted|rebooted",
    "escalate / ticket": "escalated",
}
OTHER = {
    "delete remove drop purge trash clear erase": "deleted|removed|dropped|purged|trashed|cleared"
    "|erased|wiped|gone(?! through| out| ahead)",
    "create add open new file insert log schedule set invite": "created|added|opened|filed|logged"
    "|set up|raised|inserted",
    "update change set edit modify rename move reschedule switch upgrade downgrade": "updated"
    "|changed|edited|modified|renamed|moved|rescheduled|switched|swapped|upgraded|downgraded"
    "|set(?! up)|pushed",
    "save store write remember upload": "saved|stored|written|uploaded|remembered",
    "close resolve end / cancel": "closed|resolved|ended",
    "freeze lock block suspend pause disable deactivate stop": "froze|frozen|locked|blocked"
    "|suspended|paused|disabled|deactivated|stopped",
    "unfreeze unlock unblock resume enable activate restore": "unfrozen?|unlocked|unblocked"
    "|resumed|enabled|activated|reactivated|restored",
    "rollback roll revert": "rolled (?:\\w+ ){0,3}back|reverted",
    "reset": "reset",
}
VAGUE = (
    "issued|processed|submitted|completed?|made|placed|confirmed|initiated|applied|done|finished"
    "|(?:put|gone|went) through|taken care of|took care of|sorted|handled|arranged|ran|run"
    "|triggered|kicked off|started|requested|in place|all set|successful|succeeded|live"
    "|on (?:its|the) way"
)
"""These say that something is done, and a noun says what: "the refund went through"."""

IRREGULAR = "put|took|taken|gave|given|built|shut|spun|split"
HARMLESS = (
    r"(?:look|check(?!ed (?:\w+ )?in\b)|search|review|notic|examin|analy[sz]|compar|consider|verifi"
    r"|confirm|inspect|scann|brows|locat|identifi|retriev|fetch|pull|gather|collect|calculat|comput"
    r"|count|estimat|convert|summari[sz]|outlin|list|includ|attach|highlight|draft|prepar|explain"
    r"|describ|mention|suggest|recommend|propos|ask|assum|guess|expect|want|hop|wonder|tri|attempt"
    r"|miss|overlook|realis|realiz|learn|not|receiv|encounter|reach|us|bas|focus|narrow|filter|sort"
    r"|rank|group|pick|select|translat|rephras|reword|shorten|simplifi|spott|discover|observ|work"
    r"|discuss|talk|cover|answer|misinterpret|apologi[sz]|enjoy|lik|lov|investigat|trac|track"
    r"|evaluat|queri|research|test|start|finish|complet|provid|round|skipp|ignor|treat|fail)ed"
    r"|(?:took|taken) (?:a|another) (?:\w+ )?look|put together|given up|gave up"
)
"""What a model can have done with no tool that changes anything."""

READING = {"get", "list", "search", "lookup", "look", "find", "check", "read", "fetch", "query"}
READING |= {"view", "show", "track", "describe", "status", "calculate", "estimate", "preview"}
"""A tool with one of these in its name changes nothing."""

LIGHT = {"create", "make", "issue", "place", "add", "new", "set", "submit", "process", "do", "run"}
LIGHT |= {"start", "request", "open", "file", "apply", "initiate", "execute"}
"""After one of these, it is the rest of a tool's name that says what the tool does."""

_NOUNS = {"mail", "email", "message", "sms", "text", "reservation", "booking", "payment", "order"}
_NOUNS |= {"ticket", "file", "log", "credit", "release", "store"}
VERBS = ({word for kinds in OUTWARD | OTHER for word in kinds.split()} | LIGHT) - _NOUNS - {"/"}
