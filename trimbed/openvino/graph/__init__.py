"""Builds OpenVINO graphs from a plan, out of the stock operations of openvino and openvino-tokenizers."""
