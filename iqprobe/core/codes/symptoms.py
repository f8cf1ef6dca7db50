"""The codes that are the model's fault only until something else is found to explain them."""

MODEL_SYMPTOMS = (
    "NO_TOOL_CALL", "UNEXPECTED_TOOL_CALL", "RESULT_NOT_USED", "EMPTY_MESSAGE", "CALL_TRUNCATED", "CALL_MALFORMED",
    "UNKNOWN_TOOL", "BAD_ARGUMENTS", "ARGS_NOT_OBJECT", "ARGS_WRAPPED", "ARG_MISSING_REQUIRED", "ARG_WRONG_TYPE",
    "ARG_INVALID",
)  # fmt: skip
