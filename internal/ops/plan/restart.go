package plan

// SettingChanged is the code by which an operator accepts that a setting differs after a broker's restart. Its path is
// the key. The gates and cutover verify find it; no plan can.
const SettingChanged = "setting-changed"

var _ = blocker(SettingChanged, "Put the value right and start the broker again, or accept the new one.")
