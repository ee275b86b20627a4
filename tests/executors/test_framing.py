"""Any message that the model can express arrives whole, however the stream is cut."""

import importlib
import pkgutil
from datetime import UTC

import msgspec
import msgspec.inspect as kinds
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import headwater.model
from headwater.executors.link import Incoming
from headwater.model.base import Variant, decode, encode
from headwater.model.framing import frame
from tools.fuzz.parsers import receive

QUICK = settings(derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
TEXT = st.text(max_size=5)
PLAIN = {
    kinds.AnyType: st.none() | TEXT | st.integers() | st.dictionaries(TEXT, TEXT, max_size=2),
    kinds.BoolType: st.booleans(),
    kinds.BytesType: st.binary(max_size=5),
    kinds.DateTimeType: st.datetimes(timezones=st.just(UTC)),
    kinds.DateType: st.dates(),
    kinds.FloatType: st.floats(allow_nan=False, allow_infinity=False),
    kinds.IntType: st.integers(),
    kinds.NoneType: st.none(),
    kinds.RawType: TEXT.map(lambda text: msgspec.Raw(encode(text))),
    kinds.StrType: TEXT,
    kinds.TimeDeltaType: st.timedeltas(),
    kinds.TimeType: st.times(),
}


def values_of(kind, depth=0):
    """Deep down, containers are empty and defaults stand, which ends recursive records."""
    most = 2 if depth < 4 else 0

    def inner(other):
        return st.deferred(lambda: values_of(other, depth + 1))

    match kind:
        case kinds.StructType():
            fields = [field for field in kind.fields if field.required or most]
            return st.builds(kind.cls, **{field.name: inner(field.type) for field in fields})
        case kinds.UnionType():
            return st.sampled_from(kind.types).flatmap(lambda each: values_of(each, depth))
        case kinds.ListType() | kinds.VarTupleType() | kinds.FrozenSetType():
            make = {kinds.ListType: list, kinds.VarTupleType: tuple}.get(type(kind), frozenset)
            return st.lists(inner(kind.item_type), max_size=most).map(make)
        case kinds.TupleType():
            return st.tuples(*map(inner, kind.item_types))
        case kinds.DictType():
            return st.dictionaries(inner(kind.key_type), inner(kind.value_type), max_size=most)
        case kinds.EnumType():
            return st.sampled_from(kind.cls)
        case kinds.LiteralType():
            return st.sampled_from(kind.values)
    return PLAIN[type(kind)]


def variants():
    for module in pkgutil.iter_modules(headwater.model.__path__, "headwater.model."):
        for each in vars(importlib.import_module(module.name)).values():
            is_variant = isinstance(each, type) and issubclass(each, Variant)
            if is_variant and each.__module__ == module.name:
                yield each


def test_every_variant_of_the_model_is_decoded_as_it_was_encoded():
    for variant in variants():

        @settings(QUICK, max_examples=4)
        @given(values_of(kinds.type_info(variant)))
        def survives(message):
            assert decode(encode(message), type(message)) == message

        survives()


@settings(QUICK, max_examples=40)
@given(st.lists(values_of(kinds.type_info(Incoming)), max_size=3), st.sets(st.floats(0, 1)))
def test_messages_arrive_whole_and_in_order_wherever_the_stream_is_cut(messages, shares):
    stream = b"".join(map(frame, messages))
    cuts = sorted(round(share * len(stream)) for share in shares)
    pieces = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert receive(pieces) == (messages, False)
