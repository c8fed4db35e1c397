// The common emoji, by their names in Slack. Any other name stays as it was written.

const EMOJI = new Map(Object.entries({
  white_check_mark: "✅", heavy_check_mark: "✔️", ballot_box_with_check: "☑️", x: "❌",
  heavy_multiplication_x: "✖️", no_entry: "⛔", no_entry_sign: "🚫", warning: "⚠️",
  rotating_light: "🚨", exclamation: "❗", question: "❓", grey_question: "❔",
  information_source: "ℹ️", hourglass: "⌛", hourglass_flowing_sand: "⏳", alarm_clock: "⏰",
  stopwatch: "⏱️", clock3: "🕒", calendar: "📆", date: "📅", bell: "🔔", no_bell: "🔕",
  mega: "📣", lock: "🔒", unlock: "🔓", key: "🔑", shield: "🛡️", eyes: "👀", mag: "🔍", memo: "📝",
  pencil: "📝", pencil2: "✏️", scissors: "✂️", clipboard: "📋", page_facing_up: "📄",
  paperclip: "📎", pushpin: "📌", link: "🔗", package: "📦", inbox_tray: "📥", outbox_tray: "📤",
  envelope: "✉️", incoming_envelope: "📨", speech_balloon: "💬", robot_face: "🤖",
  bust_in_silhouette: "👤", busts_in_silhouette: "👥", wave: "👋", raised_hand: "✋",
  point_right: "👉", "+1": "👍", thumbsup: "👍", "-1": "👎", thumbsdown: "👎", pray: "🙏",
  smile: "😄", slightly_smiling_face: "🙂", thinking_face: "🤔", tada: "🎉", sparkles: "✨",
  star: "⭐", heart: "❤️", fire: "🔥", zap: "⚡", boom: "💥", rocket: "🚀", bulb: "💡",
  gear: "⚙️", wrench: "🔧", hammer_and_wrench: "🛠️", bug: "🐛", construction: "🚧",
  moneybag: "💰", credit_card: "💳", bar_chart: "📊", ballot_box_with_ballot: "🗳️",
  wastebasket: "🗑️", zzz: "💤", coffee: "☕", checkered_flag: "🏁",
  triangular_flag_on_post: "🚩", red_circle: "🔴", large_orange_circle: "🟠",
  large_yellow_circle: "🟡", large_green_circle: "🟢", large_blue_circle: "🔵",
  white_circle: "⚪", black_circle: "⚫", arrow_right: "➡️", arrow_left: "⬅️", arrow_up: "⬆️",
  arrow_down: "⬇️", arrow_forward: "▶️", arrow_double_up: "⏫", arrow_upper_right: "↗️",
  arrow_heading_up: "⤴️", arrow_right_hook: "↪️", leftwards_arrow_with_hook: "↩️",
  arrows_counterclockwise: "🔄", repeat: "🔁", fast_forward: "⏩", heavy_plus_sign: "➕",
  heavy_minus_sign: "➖",
}));

export const withEmoji = (text) =>
  text.replace(/:([a-z0-9_+-]+):/g, (written, name) => EMOJI.get(name) ?? written);
