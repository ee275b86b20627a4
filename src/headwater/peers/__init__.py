"""Talking to other installations: watchers that fetch their events, forwarders that send ours."""
