//! Plays any conversation twice: in the parts that it has, and byte by byte. Both must pass on the same bytes.
//!
//! The input is a script. `|c` and `|a` start bytes of the client and of the app, `|l` begins the stop, and `|n` is a nudge.
#![no_main]

use lifecycle_relay::framing::{Conversation, Side};

fn play(script: &[u8], part_bytes: usize) -> [Vec<u8>; 2] {
    let (mut conversation, mut passed, mut edited) = (Conversation::default(), [Vec::new(), Vec::new()], Vec::new());
    let mut is_leaving = false;
    for step in script.split(|byte| *byte == b'|') {
        match step {
            [b'l', ..] => {
                conversation.leave();
                is_leaving = true;
            }
            [b'n', ..] if conversation.awaits_nudge() => passed[Side::App as usize].extend(conversation.nudge(&mut edited)),
            [side @ (b'c' | b'a'), bytes @ ..] => {
                let side = if *side == b'c' { Side::Client } else { Side::App };
                for part in bytes.chunks(part_bytes) {
                    let is_opaque = conversation.opaque_bytes(side) >= part.len();
                    let output = conversation.carry(side, part, &mut edited);
                    assert!(output == part || (is_leaving && !is_opaque), "bytes were changed");
                    passed[side as usize].extend(output);
                    conversation.phase();
                }
            }
            _ => {}
        }
    }
    for side in [Side::Client, Side::App] {
        passed[side as usize].extend(conversation.take_held(side));
    }
    passed
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| assert_eq!(play(script, usize::MAX), play(script, 1)));
