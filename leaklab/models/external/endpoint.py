"""A model behind HTTP."""

import ipaddress
import json
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import requests
from pydantic import Field, PositiveFloat, PositiveInt
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from leaklab.addresses import has_secret, public_address
from leaklab.data.dataset import Data
from leaklab.data.records import Records
from leaklab.errors import InputError, SettingError
from leaklab.hashing import digest
from leaklab.models.external.base import (
    ExternalModel,
    ExternalSource,
    RawOutput,
    Services,
    raw_features_of,
)
from leaklab.models.external.saved_answers import SavedAnswers

_LONGEST_WAIT = 300
_REPLY_KEYS = ("probabilities", "predictions", "outputs", "scores")


class Endpoint(ExternalSource):
    """
    The address of a service, and how to ask it.

    Attributes:
        protocol: `mlflow` posts `dataframe_split`, and `json` posts `instances`.
        budget: The most rows that one job may send.
        version: Names the deployed model. Answers are saved and reused only under it.
        token_env: The environment variable that holds a bearer token, if there is one.
    """

    url: str
    protocol: Literal["mlflow", "json"] = "mlflow"
    batch_size: PositiveInt = 256
    timeout: PositiveFloat = 30.0
    retries: int = Field(4, ge=0, le=10)
    budget: PositiveInt | None = None
    version: str | None = None
    token_env: str = Field("LEAKLAB_TOKEN", pattern=r"^[A-Za-z_]\w*$")

    def connect(self, data: Data, services: Services) -> ExternalModel:
        return HttpModel(self, data, services)

    def session(self) -> requests.Session:
        """A session that retries, and that sends the token only where that is safe."""
        address, token = urlsplit(self.url), os.environ.get(self.token_env, "").strip()
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
            raise SettingError(
                "target.url must be an http or https address with no password in it. Put a token "
                f"in ${self.token_env}."
            )
        local = address.hostname == "localhost"
        with suppress(ValueError):
            local = ipaddress.ip_address(address.hostname).is_loopback
        if token and address.scheme != "https" and not local:
            raise SettingError(
                f"${self.token_env} is sent only over HTTPS or to loopback. Use https."
            )
        if not (token.isascii() and token.isprintable()):
            raise SettingError(
                f"${self.token_env} holds characters that a header cannot. Set it again."
            )
        session = requests.Session()
        session.trust_env = not local  # A proxy must not see what was meant for loopback.
        if token:
            session.auth = lambda request: _with_token(request, token)
        retry = Retry(
            self.retries,
            allowed_methods=None,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.5,
            raise_on_status=False,
            retry_after_max=_LONGEST_WAIT,
        )
        session.mount(f"{address.scheme}://", HTTPAdapter(max_retries=retry))
        return session

    def post(self, session: requests.Session, rows: Sequence[Any], columns: Any) -> list[Any]:
        """The service's answer for each of the rows."""
        body: dict[str, Any]
        if columns is None:
            body = {"inputs" if self.protocol == "mlflow" else "instances": rows}
        elif self.protocol == "mlflow":
            body = {"dataframe_split": {"columns": columns, "data": rows}}
        else:
            body = {"instances": [dict(zip(columns, row, strict=True)) for row in rows]}
        kept = "Run the job again" + (
            ": the answers so far are saved."
            if self.version
            else ", with target.version set so that answers are saved."
        )
        address = public_address(self.url)
        try:
            reply = session.post(self.url, json=body, timeout=self.timeout, allow_redirects=False)
        except requests.RequestException as error:
            raise SettingError(
                f"{address} does not answer ({type(error).__name__}). Check it and "
                f"target.timeout. {kept}"
            ) from None
        if reply.is_redirect:
            raise SettingError(
                f"{address} redirects, which is never followed. Give the final address."
            )
        if not reply.ok:
            cure = f"Check ${self.token_env}." if reply.status_code in (401, 403) else kept
            advice = (
                f"{address} answers with status {reply.status_code}. Check target.protocol and "
                f"the columns. {cure}"
            )
            # A server may repeat the request in any spelling, token and all.
            if session.auth or has_secret(self.url):
                raise SettingError(f"{advice} Its reply is not shown, as it could hold the token.")
            raise InputError(f"{advice}\nIt says: {reply.text[:300]}", shareable=advice)
        answers = None
        with suppress(ValueError):
            answers = json.loads(reply.content)
        if isinstance(answers, dict):
            answers = next((answers[key] for key in _REPLY_KEYS if key in answers), None)
        if not isinstance(answers, list) or len(answers) != len(rows):
            raise SettingError(
                f"{address} did not give one answer for each of {len(rows)} rows. It must reply "
                'with {"predictions": [...]}.'
            )
        return answers


class HttpModel(ExternalModel):
    """A service's model. Each row is paid for once."""

    query_cost = "paid"

    def __init__(self, endpoint: Endpoint, data: Data, services: Services) -> None:
        session, raw = endpoint.session(), raw_features_of(data).natural()
        super().__init__(replace(data.records, raw=raw))
        columns = list(raw) if isinstance(raw, pd.DataFrame) else None
        key = digest(endpoint.url, endpoint.protocol, endpoint.version, columns)
        self.saved = SavedAnswers(
            open_folder=partial(services.folder, key) if endpoint.version else nullcontext,
            post=lambda rows: endpoint.post(session, rows, columns),
            batch_size=endpoint.batch_size,
            budget=endpoint.budget,
            notes=self.notes,
        )

    def predict(self, records: Records) -> RawOutput:
        return _answer(self.saved.answers(_json_rows(records.raw)))

    def peek(self, records: Records) -> RawOutput:
        return _answer(self.saved.answers(_json_rows(records.raw), first_only=True))


def _with_token(request: Any, token: str) -> Any:
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _json_rows(raw: Any) -> list[Any]:
    if isinstance(raw, pd.DataFrame):
        moments = raw.select_dtypes(["datetime", "datetimetz"])
        raw = raw.astype(dict.fromkeys(moments, "string")).to_numpy(object)
    cells = raw.astype(object)
    cells[pd.isna(raw)] = None
    return cells.tolist()


def _answer(answers: list[Any]) -> RawOutput:
    try:
        if isinstance(answers[0], dict):
            for key in _REPLY_KEYS:
                if isinstance(answers[0].get(key), list | dict):
                    return _answer([answer[key] for answer in answers])
            table = pd.DataFrame(answers)
            return RawOutput(table.to_numpy(), list(table) if table.shape[1] > 1 else None)
        return RawOutput(np.array(answers))
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise SettingError(
            "The answers differ in form from row to row. Check the server."
        ) from error
