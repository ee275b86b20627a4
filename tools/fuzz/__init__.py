"""The laws that Headwater's own parsers keep on any input, and a fuzzer that tries them."""
