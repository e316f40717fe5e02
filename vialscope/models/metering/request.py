"""One request and all the times that it is sent: after a fault, a refusal or an empty reply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from vialscope.errors import AttemptError, FatalError
from vialscope.models.errors import ProviderError, WordingRefusedError
from vialscope.models.messages import NoResponseError, Reply
from vialscope.models.metering.account import Account, LimitReachedError
from vialscope.models.metering.endpoint import MeteredEndpoint, OpenCall
from vialscope.models.metering.retries import Retrier
from vialscope.models.parameters import sent_parameters
from vialscope.records import InputParts

_MAX_ASKS = 4  # a refused or empty reply is asked for three more times


@dataclass(kw_only=True)
class MeteredRequest(ABC):
    endpoint: MeteredEndpoint
    account: Account
    input_parts: InputParts
    fingerprint: str | None  # under which its replies are kept for a resume
    times_sent: int = 0

    @property
    def can_ask_again(self) -> bool:
        return True

    @abstractmethod
    async def send(self) -> Reply:
        """One try, made in a `_call` block. Raises ProviderError."""

    def _call(self, body: Mapping[str, Any]) -> AbstractAsyncContextManager[OpenCall]:
        retry, self.times_sent = self.times_sent, self.times_sent + 1
        return self.endpoint.call(
            self.account, sent_parameters(body), self.input_parts, retry, self.fingerprint
        )

    async def ask(self, *, allow_empty: bool) -> Reply:
        """A reply that says something: from the record if it was paid for before, or else from `send`."""
        for _ in range(_MAX_ASKS):
            try:
                if recalled := self.fingerprint and await self.account.recall(self.fingerprint):
                    reply, self.account.was_answered = Reply.model_validate_json(recalled), True
                else:
                    reply = await self.send_with_retries()
            except NoResponseError as refusal:
                if not self.can_ask_again:
                    raise
                reason = str(refusal)
                continue
            if reply.refuses_wording:
                raise WordingRefusedError(self.endpoint.spec.model)
            refused = reply.refusal is not None
            if not ((refused or (reply.outcome == "empty" and not allow_empty)) and self.can_ask_again):
                return reply
            detail = self.endpoint.redact(reply.refusal or "no reason given")[:300]
            reason = f"refused: {detail}" if refused else "the reply was empty"
        raise NoResponseError(f"no response in {_MAX_ASKS} tries; {reason}")

    async def send_with_retries(self) -> Reply:
        """`send`, repeated while its fault is a temporary one. None of that is the attempt's time.

        Any other ProviderError, or the last, becomes what it means for the attempt or the run, and is the
        `__cause__` of that: NoResponseError, LimitReachedError, AttemptError or FatalError.
        """
        endpoint, is_preflight = self.endpoint, self.account.role == "preflight"
        with self.account.clock.paused():
            # The first try is made plainly: setting tenacity up costs a tenth of a direct attempt's CPU.
            try:
                return await self.send()
            except ProviderError as error:
                first_error = error
            retrier = Retrier(
                endpoint.spec.patience_s, endpoint.outage, endpoint.probe, is_preflight=is_preflight
            )
            try:
                return await retrier.run(self.send, first_error)
            except ProviderError as error:
                raise self._consequence(error, retrier) from error

    def _consequence(self, error: ProviderError, retrier: Retrier) -> Exception:
        model, connection = self.endpoint.spec.model, self.endpoint.connection
        detail = self.endpoint.redact(str(error))
        place = self.endpoint.redact(f" at {connection.base_url}") if connection.base_url else ""
        asked = f", and asks for a wait of {error.retry_after_s:.0f} s" if error.retry_after_s else ""
        match error.fault:
            case _ if error.is_retryable and retrier.provider_is_down:
                return FatalError(
                    f"{model}{place} has stopped answering{asked} ({detail}). "
                    "Run the same command to go on later"
                )
            case _ if error.is_retryable:
                tries = "1 try" if retrier.tries == 1 else f"{retrier.tries} tries"
                others = ", though it answers other requests" if retrier.answered_probes else ""
                return AttemptError(f"{model}{place} gave no reply in {tries}{others}{asked} ({detail})")
            case "refused":
                return NoResponseError(f"refused: {detail}")
            case "context":
                return LimitReachedError("context", f"outgrew the model's context ({detail})")
            case "unsendable":
                return AttemptError(f"this request to {model} can't be made ({detail})")
            case "endless":
                return AttemptError(f"{model} did not stop replying ({detail})")
            case "key":
                return FatalError(f"the key for {model} was not accepted; {connection.key_advice} ({detail})")
            case "model":
                return FatalError(f"{model} was not found{place}; check the name and the endpoint ({detail})")
            case "quota":
                return FatalError(
                    f"the account for {model} is out of credit or quota ({detail}). "
                    "Run the same command to go on later"
                )
            case "suspended":
                return FatalError(f"the provider has suspended the account for {model} ({detail})")
            case "blocked":
                return FatalError(
                    f"the request for {model}{place} was answered by a proxy, a firewall or a web site, "
                    f"and not by a model; check the endpoint and the network ({detail})"
                )
        return AttemptError(f"{model} rejected the request ({detail})")
