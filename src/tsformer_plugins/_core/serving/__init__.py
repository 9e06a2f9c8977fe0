"""A fitted model as an ONNX file, which forecasts without torch or a framework."""
