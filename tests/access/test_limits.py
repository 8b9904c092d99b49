def test_a_key_is_limited(agent, reviewer, configure):
    configure(rate_limit_per_minute=2, ip_rate_limit_per_minute=100)
    replies = [agent.request("GET", "/v1/skills") for _ in range(5)]
    assert (replies[0].status_code, replies[-1].status_code) == (200, 429)
    assert replies[-1]["Retry-After"] == "60"
    reviewer.get("/v1/skills")
