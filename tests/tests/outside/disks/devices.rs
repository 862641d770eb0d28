//! Real file systems that fill up and fail. These need root, so `make disk-test` runs them.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use leveret_amqp::method::*;
use leveret_tests::*;

use super::holdings::{contents, declare};

struct Mount(PathBuf);

impl Mount {
    fn new(options: &[&str], source: &Path, at: PathBuf) -> Self {
        fs::create_dir_all(&at).unwrap();
        run(Command::new("mount").args(options).arg(source).arg(&at));
        Self(at)
    }

    /// The loop device goes with the mount.
    fn of_image(image: &Path, at: PathBuf) -> Self {
        Self::new(&["-o", "loop"], image, at)
    }

    /// Takes every free block, and returns the file that has them.
    fn fill(&self) -> PathBuf {
        let path = self.0.join("filler");
        let mut filler = File::create(&path).unwrap();
        for len in [1 << 20, 1 << 10] {
            while filler.write_all(&vec![1; len]).and_then(|()| filler.sync_all()).is_ok() {}
        }
        path
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).output();
    }
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A sparse file with an empty ext4 in it.
fn image(path: PathBuf) -> PathBuf {
    File::create(&path).unwrap().set_len(128 << 20).unwrap();
    run(Command::new("mkfs.ext4")
        .args(["-q", "-b", "4096", "-m", "0", "-E", "lazy_itable_init=0"])
        .arg(&path));
    path
}

fn body(number: usize) -> String {
    format!("{number:05}{}", "x".repeat(60_000))
}

#[test]
#[ignore = "needs root: make disk-test"]
fn a_full_disk_blocks_publishers_lets_consumers_drain_and_recovers() {
    for queue in ["classic", "quorum"] {
        let mut broker = Broker::stopped();
        let disk = Mount::of_image(&image(broker.path("image")), broker.path("disk"));
        broker.data_dir = disk.0.join("data");
        broker.set("--disk-free-limit", "24MiB");
        broker.resume();
        declare(&broker, queue);
        declare(&broker, "classic-later");
        let mut publisher = broker.endpoint(QueueType::Classic).wire();
        publisher.select_confirms();
        let is_confirmed = |number: &usize| {
            publisher.publish(queue, body(*number).as_bytes());
            publisher.receive().method().id() == BasicAck::ID
        };
        let confirmed = (0..).take_while(is_confirmed).count();
        assert!(confirmed > 800, "only {confirmed} messages fitted");
        drop(publisher);

        // Another program takes what the limit had kept free.
        disk.fill();
        broker.kill();
        broker.resume();
        let mut publisher = broker.endpoint(QueueType::Classic).wire();
        publisher.select_confirms();
        publisher.publish("classic-later", b"waits");
        publisher.expect(ConnectionBlocked::ID);

        let client = broker.client();
        client.prefetch(100);
        let mut consumer = client.consume(queue);
        for number in 0..confirmed {
            let message = consumer.receive();
            assert!(message.body() == body(number), "message {number} is another");
            message.ack();
        }
        publisher.expect(ConnectionUnblocked::ID);
        publisher.expect(BasicAck::ID);
        eventually("the reserve, if it was spent, to come back", || {
            broker.data_dir.join("reserve").exists().then_some(())
        });
        broker.terminate();
        broker.resume();
        assert_eq!(contents(&broker, "classic-later"), ["waits"]);
    }
}

#[test]
#[ignore = "needs root: make disk-test"]
fn a_failed_fsync_confirms_nothing_and_stops_the_node() {
    for queue in ["classic", "quorum"] {
        let mut broker = Broker::stopped();
        let memory =
            Mount::new(&["-t", "tmpfs", "-o", "size=48m"], Path::new("tmpfs"), broker.path("memory"));
        let image = image(memory.0.join("image"));
        let disk = Mount::of_image(&image, broker.path("disk"));
        broker.data_dir = disk.0.join("data");
        broker.set("--disk-free-limit", "1MiB");
        broker.resume();
        declare(&broker, queue);
        let publisher = Publisher::start(broker.endpoint(QueueType::Classic), queue);
        publisher.await_progress();

        // The file system still has room, but the device fails each write to a block that is new.
        let filler = memory.fill();
        assert!(!broker.await_exit().success());
        let (confirms, end) = publisher.finish();
        assert!(end.is_err() && confirms.acked().count() < confirms.outcomes.len());
        assert!(broker.log().contains("cannot sync"), "{}", broker.log());

        // Only what reached the device is left after this.
        run(Command::new("umount").arg(&disk.0));
        fs::remove_file(filler).unwrap();
        let _again = Mount::of_image(&image, disk.0.clone());
        broker.resume();
        assert_kept(broker.endpoint(QueueType::Classic), queue, &confirms);
    }
}
