from scrimp.store.activity import ToolUseLog

DAY = 86_400
NOW = 20_000 * DAY


def test_each_user_has_the_tools_of_their_last_thirty_days(store):
    store.tool_uses.note("ada", ["old"], NOW - 31 * DAY)
    store.tool_uses.note("ada", ["daily", "nul\0byte"], NOW - DAY)
    store.tool_uses.note("ada", ["daily"], NOW)
    ToolUseLog(store.database).note("ada", ["daily"], NOW)  # another worker
    store.tool_uses.note("bob", ["his"], NOW)
    assert store.tool_uses.recent("ada", NOW) == {"daily", "nul?byte"}
