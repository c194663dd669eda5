"""A quick way to pass the usual value: one that meets a schema of the usual keywords.

It never rejects. Whatever it does not pass goes to the validating library, which is far slower.
"""

from toolemu_local.core.records import Json, JsonObject

_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "object": (dict,),
    "array": (list,),
}
_ANNOTATIONS = frozenset(("title", "description", "default", "examples", "format"))


def plainly_meets(value: Json, schema: Json) -> bool:
    if type(schema) is not dict:
        return schema is True
    return all(_holds(value, rule, setting, schema) for rule, setting in schema.items())


def _holds(value: Json, rule: str, setting: Json, schema: JsonObject) -> bool:
    kind = type(value)
    match rule:
        case "type":
            return type(setting) is str and kind in _TYPES.get(setting, ())
        case "properties":
            return kind is dict and all(plainly_meets(value[k], setting[k]) for k in value if k in setting)
        case "required":
            return kind is dict and all(key in value for key in setting)
        case "additionalProperties":
            known = schema.get("properties", ())
            return kind is dict and all(plainly_meets(value[k], setting) for k in value if k not in known)
        case "items":
            return kind is list and all(plainly_meets(item, setting) for item in value)
        case "anyOf":
            return any(plainly_meets(value, branch) for branch in setting)
        case "enum":
            return kind is str and value in setting
        case "minimum":
            return kind in (int, float) and value >= setting
        case "maximum":
            return kind in (int, float) and value <= setting
    return rule in _ANNOTATIONS
