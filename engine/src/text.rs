//! Text that comes from users and their Pods.

const MAX_LINE: usize = 400;

/// Text from a Pod, made short and safe for a terminal.
pub fn one_line(text: &str) -> String {
    let text = text.trim();
    let cut = text.floor_char_boundary(MAX_LINE);
    let ellipsis = if cut < text.len() { "…" } else { "" };
    text[..cut].replace(char::is_control, " ") + ellipsis
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_pod_can_not_steer_a_terminal_or_fill_a_report() {
        assert_eq!(one_line("a\x1b[2Jb\n"), "a [2Jb");
        assert_eq!(one_line(&"é".repeat(400)), "é".repeat(200) + "…");
    }
}
