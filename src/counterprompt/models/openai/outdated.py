"""Which of a server's cached replies can be trusted. Earlier releases kept less of each."""

import re
from collections.abc import Callable

from counterprompt.models.openai.completions import Completion
from counterprompt.models.openai.server import HOSTED
from counterprompt.models.protocol import READER, Choice, Reply, Request

SENTENCE_END = re.compile(r"[.!?。！？][\s*_`\"'”’)\]}]*\Z")


def reread(
    request: Request, cached: Reply, read: Callable[[Completion, Request], Reply], url: str
) -> Reply | None:
    """A cached reply by today's rules, or None if too little was kept to rule out a wrong reading."""
    if cached.reader >= READER or cached.status == "refused":
        return read(Completion(**cached.raw), request) if cached.raw else cached
    if "openrouter.ai" in url:  # its replies came from any of several providers
        return None
    if cached.raw:
        said = Completion(**cached.raw)
    elif cached.text and not (isinstance(request, Choice) or request.think):
        said = Completion(cached.text, cut_off=cached.status == "cut_off")
    else:  # a bare label, or a `too_long` that may have been about the reply
        return None
    reply = read(said, request)
    if isinstance(request, Choice) and said.needs_room and reply.status == "cut_off":
        return None
    # How a reply ended was not kept, and only OpenAI has no ending that passed for a good one.
    ends_on_answer = isinstance(request, Choice) and re.search(
        rf"(?<!\w){re.escape(reply.answer)}\W*\Z", said.text, re.IGNORECASE
    )
    complete = url == HOSTED or said.lead or ends_on_answer or SENTENCE_END.search(said.text)
    return reply if complete or reply.status != "ok" else None
