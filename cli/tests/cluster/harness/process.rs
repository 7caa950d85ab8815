//! A child process that cannot outlive the tests.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

/// Becomes the program, and leaves a watchdog that kills it if the pipe on standard input closes
/// without a line. That covers statics, which are never dropped, and a test binary that is killed.
const WATCHED: &str = r#"exec 3<&0; (read -r _ <&3 || kill -9 $$) & exec "$@" </dev/null 3<&-"#;

/// A running program. Dropping it kills it, and shows the end of its log if the test is failing.
pub struct Process {
    program: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts a program, with both of its outputs going to its log.
    pub fn start(program: &str, arguments: &[impl AsRef<str>]) -> Self {
        let log = NamedTempFile::new_in(super::control_plane::folder()).unwrap();
        let child = Command::new("sh")
            .args(["-c", WATCHED, "sh", program])
            .args(arguments.iter().map(AsRef::as_ref))
            .stdin(Stdio::piped())
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        Self { program: program.to_owned(), child, log }
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Sends a signal by name, such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Its resident memory, in KiB.
    pub fn resident_kib(&self) -> u64 {
        let id = self.child.id().to_string();
        let output = Command::new("ps").args(["-o", "rss=", "-p", &id]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
    }

    /// The CPU time of all its threads. Only Linux tells.
    pub fn cpu(&self) -> Duration {
        let stat = self.proc("stat");
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let user_and_system = after_name.skip(11).take(2).map(|it| it.parse::<u64>().unwrap());
        // These ticks are hundredths of a second, whatever the kernel's own rate.
        Duration::from_millis(user_and_system.sum::<u64>() * 10)
    }

    /// The most resident memory that it has had, in KiB. Only Linux tells.
    pub fn peak_kib(&self) -> u64 {
        let status = self.proc("status");
        let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
        words.nth(1).expect("it still runs").parse().unwrap()
    }

    fn proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap()
    }

    /// How it ended, if it has.
    pub fn ended(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        self.stop_watchdog();
        Some(status)
    }

    /// Kills it as `kill -9` does, and waits until it is gone.
    pub fn kill(&mut self) {
        self.stop_watchdog();
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    fn stop_watchdog(&mut self) {
        if let Some(mut pipe) = self.child.stdin.take() {
            // The watchdog is gone already if the whole process group was interrupted.
            let _ = pipe.write_all(b"\n");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- the log of {} ends:\n{end}", self.program);
        }
    }
}
