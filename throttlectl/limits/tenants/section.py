"""The `tenants` section of throttlectl.yaml."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from throttlectl.common.config import Section
from throttlectl.common.errors import UsageError
from throttlectl.common.text import listing
from throttlectl.guard import rows
from throttlectl.limits.tenants.counter import MOST_REQUESTS
from throttlectl.limits.tenants.description import (
    ALGORITHMS,
    Columns,
    CounterTable,
    OperationLimit,
    Style,
    Tier,
    check_table_name,
)
from throttlectl.limits.tenants.key_templates import PLACEHOLDER, date_format
from throttlectl.limits.tenants.wording import parse_window

_TICKS = {"s": 1, "ms": 1000}


def _seconds(value: object) -> object:
    """A plain number is seconds."""
    try:
        return parse_window(f"{value}s" if str(value).isdecimal() else str(value))
    except UsageError as error:
        raise ValueError(error.message) from None


def _shedder_name(name: str) -> str:
    rows.policy_key(name)
    return name


def _names_as_keys(value: object) -> object:
    """Operations that need no settings of their own can be a plain list."""
    if isinstance(value, list) and all(isinstance(name, str | int) for name in value):
        return dict.fromkeys(value)
    return value


def _trimmed(name: str) -> str:
    if name != name.strip():
        raise ValueError(f"{name!r} starts or ends with a space. Remove it")
    return name


_Name = Annotated[str, Field(min_length=1), AfterValidator(_trimmed)]
_Limit = Annotated[int, Field(ge=0, le=MOST_REQUESTS)]
_Seconds = Annotated[int, BeforeValidator(_seconds)]


class _ForgivingSection(Section):
    """A section in which a heading with nothing under it counts as empty."""

    @field_validator("tables", "tiers", "operations", mode="before", check_fields=False)
    @classmethod
    def _allow_no_keys(cls, value: object) -> object:
        """Deleting the last entry leaves its heading behind."""
        return {} if value is None else value

    @field_validator("tenants", "shedders", mode="before", check_fields=False)
    @classmethod
    def _allow_no_items(cls, value: object) -> object:
        return [] if value is None else value


class _Operation(_ForgivingSection):
    window: _Seconds | None = None
    limit: _Limit | None = None
    algorithm: Literal["fixed_window", "token_bucket", "first_use"] | None = None

    def operation(self) -> OperationLimit:
        return OperationLimit(self.window, self.limit, ALGORITHMS.get(self.algorithm or ""))


class _Layout(Section):
    type: Style
    key: dict[_Name, _Name] = Field(min_length=1, max_length=2)
    count: _Name
    expires: _Name | None = None
    expires_unit: Literal["s", "ms"] = "s"
    grace: Annotated[int, Field(ge=0, le=10**8)] = 0
    last_refill: _Name | None = None
    time_unit: Literal["s", "ms"] = "s"
    limit: _Name | None = None
    scale: Annotated[int, Field(ge=1)] = 1
    limit_scale: Annotated[int, Field(ge=1)] | None = None
    counts_refusals: bool = True

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        templates = " ".join(self.key.values())
        named = {name.partition(":")[0] for name in PLACEHOLDER.findall(templates)}
        date_format(self.key)
        if unknown := re.search(r"\{\w*\}", PLACEHOLDER.sub("", templates)):
            raise ValueError(
                f"{unknown[0]} is not {{tenant}}, {{operation}}, {{start}} or {{index}}"
            )
        if "tenant" not in named:
            raise ValueError("the key must hold {tenant}")
        if (self.type == "fixed-window") != bool(named & {"start", "index"}):
            raise ValueError("the key holds {start} or {index} if, and only if, it is fixed-window")
        needed = {"first-use": "expires", "token-bucket": "last_refill"}.get(self.type)
        if needed and not getattr(self, needed):
            raise ValueError(f"a {self.type} layout needs `{needed}`, an attribute's name")
        if self.scale != 1 and self.type != "token-bucket":
            raise ValueError("only a token-bucket layout takes `scale`")
        if self.limit_scale and not (self.limit and self.type == "token-bucket"):
            raise ValueError("`limit_scale` is for a token-bucket layout that has `limit`")
        return self

    def columns(self) -> Columns:
        return Columns(
            self.type,
            self.key,
            self.count,
            expires=self.expires,
            grace_seconds=self.grace,
            last_refill=self.last_refill,
            limit=self.limit,
            ticks_a_second=_TICKS[self.time_unit],
            expires_ticks_a_second=_TICKS[self.expires_unit],
            scale=self.scale,
            limit_scale=self.limit_scale,
            counts_refusals=self.counts_refusals,
        )


class _Table(_Operation):
    layout: _Layout | None = None
    grace: Annotated[int, Field(ge=0, le=10**8)] | None = None
    operations: Annotated[dict[_Name, _Operation | None], BeforeValidator(_names_as_keys)] = Field(
        default_factory=dict
    )
    shedders: list[Annotated[str, AfterValidator(_shedder_name)]] = Field(
        default=[rows.DEFAULT_SHEDDER]
    )

    @model_validator(mode="after")
    def _operations_have_keys(self) -> Self:
        templates = "".join(self.layout.key.values()) if self.layout else "{operation}"
        if len(self.operations) > 1 and "{operation}" not in templates:
            raise ValueError("its layout's key holds no {operation}, so list one at most")
        if self.layout and self.grace is not None:
            raise ValueError("it has a layout, so put `grace` under that")
        return self


class _Tier(_ForgivingSection):
    limit: _Limit | None = None
    window: _Seconds | None = None
    operations: dict[_Name, _Limit] = Field(default_factory=dict)
    tenants: list[_Name] = Field(default_factory=list)

    @model_validator(mode="after")
    def _sets_a_limit(self) -> Self:
        if self.limit is None and not self.operations:
            raise ValueError("a tier needs `limit`, or limits under `operations`")
        return self


class TenantsSection(_ForgivingSection):
    tables: dict[Annotated[str, AfterValidator(check_table_name)], _Table | None] = Field(
        default_factory=dict
    )
    tiers: dict[_Name, _Tier] = Field(default_factory=dict)
    default_tier: _Name | None = None

    @field_validator("tiers")
    @classmethod
    def _place_each_tenant_once(cls, tiers: dict[str, _Tier]) -> dict[str, _Tier]:
        placed: dict[str, str] = {}
        for name, tier in tiers.items():
            for tenant in tier.tenants:
                if placed.setdefault(tenant, name) != name:
                    raise ValueError(f"{tenant!r} is on both {placed[tenant]} and {name}. Keep one")
        return tiers

    @field_validator("default_tier")
    @classmethod
    def _name_a_tier(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and name not in (tiers := info.data.get("tiers", {})):
            raise ValueError(f"{name!r} is not under `tiers`, which has {listing(tiers) or 'none'}")
        return name

    def table(self, name: str) -> CounterTable:
        """Tiers apply to a table that is not listed, too."""
        own = self.tables.get(name) or _Table()
        operations = {
            operation: (entry or _Operation()).operation()
            for operation, entry in own.operations.items()
        }
        tiers: dict[str, Tier] = {}
        tiers_by_tenant: dict[str, Tier] = {}
        for tier_name, tier in self.tiers.items():
            tiers[tier_name] = Tier(tier_name, tier.limit, tier.window, tier.operations)
            tiers_by_tenant |= dict.fromkeys(tier.tenants, tiers[tier_name])
        return CounterTable(
            name,
            columns=own.layout.columns() if own.layout else None,
            operations=operations,
            defaults=own.operation(),
            shedders=tuple(own.shedders),
            tiers=tiers_by_tenant,
            default_tier=tiers.get(self.default_tier or ""),
            grace_seconds=own.grace,
        )
