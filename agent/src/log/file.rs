//! The bounded log in the agent's state: the current file and the one before it.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

const MAX_BYTES: u64 = 256 * 1024;

/// Opens the file each time, because another hook or a relay may have rotated it.
pub fn append(path: &Path, lines: &[u8]) -> io::Result<()> {
    let time = format!("{} ", humantime::format_rfc3339_millis(SystemTime::now()));
    let mut stamped = Vec::with_capacity(lines.len() + time.len());
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        stamped.extend(time.as_bytes());
        stamped.extend(line);
    }
    if fs::metadata(path).is_ok_and(|file| file.len() + stamped.len() as u64 > MAX_BYTES) {
        fs::rename(path, previous(path))?;
    }
    OpenOptions::new().create(true).append(true).open(path)?.write_all(&stamped)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let current = fs::read(path)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())))?;
    Ok([fs::read(previous(path)).unwrap_or_default(), current].concat())
}

fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_newest_lines_within_two_files() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("hooks.log");
        for number in 0..2000 {
            append(&path, format!("{} {number}\n", "x".repeat(1000)).as_bytes()).unwrap();
        }
        let kept = read(&path).unwrap();
        assert!((MAX_BYTES..=2 * MAX_BYTES).contains(&(kept.len() as u64)));
        assert!(kept.ends_with(b" 1999\n"));
    }
}
