//! Groups write to the real log, and then the power fails, or files are damaged. Recovery must give back a
//! prefix of what was written, or refuse. It may never make anything up.

use std::io::IoSlice;
use std::sync::Arc;

use arbitrary::{Result, Unstructured};
use leveret_log::{
    Disk, FileName, GroupId, GroupLog, Log, Manner, Options, Place, Recovered, Salvage, SimDisk, Writer,
};

use crate::vocabulary::pick;

const OPTIONS: Options = Options { segment_bytes: 1024, reserve_bytes: 0 };
const GROUPS: usize = 3;

/// A group's state, which is also all that it logs: the blobs that it holds, and the byte that each repeats.
type Blobs = Vec<(Place, u8)>;

type State = [Blobs; GROUPS];

/// Every state that there has been, and the first of those that a recovery may find.
struct History {
    states: Vec<State>,
    oldest_possible: usize,
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::noise(16, 200)
}

pub fn run(input: &[u8]) {
    let _ = live(&mut Unstructured::new(input));
}

fn live(input: &mut Unstructured) -> Result<()> {
    let disk = Arc::new(SimDisk::new(input.arbitrary::<u8>()?.into()));
    let mut history = History { states: vec![State::default()], oldest_possible: 0 };
    let mut is_damaged = false;
    loop {
        let (log, writer, found) = match Log::open(disk.clone(), OPTIONS) {
            Ok(opened) => opened,
            Err(error) => {
                assert!(is_damaged, "a folder with no damage was refused: {error}");
                salvage(&disk, &history);
                return Ok(());
            }
        };
        let (mut groups, mut state) =
            (Vec::from_iter((0..GROUPS).map(|id| log.group(GroupId(id as u64)))), State::default());
        for recovered in found {
            let id = recovered.group.id().0 as usize;
            (groups[id], state[id]) = replay(recovered);
        }
        let possible = &history.states[history.oldest_possible..];
        assert!(possible.contains(&state), "recovery found {state:?}, and not one of {possible:?}");
        for (group, blobs) in groups.iter().zip(&state) {
            for (place, byte) in blobs {
                match group.read(*place) {
                    Ok(blob) => assert!(blob.iter().all(|its| its == byte), "a damaged blob was served"),
                    Err(error) => assert!(is_damaged, "{error}"),
                }
            }
        }
        history.oldest_possible = history.states.len();
        history.states.push(state);
        if input.is_empty() {
            return Ok(());
        }
        work(input, &disk, groups, writer, &mut history)?;
        for _ in 0..pick(input, &[0, 1, 1, 2, 4])? {
            let Ok(file) = damage(input, &*disk) else { break };
            is_damaged = true;
            // Without it, a log whose end is lost too passes for a shorter one.
            if file == FileName::Head {
                history.oldest_possible = 0;
            }
        }
    }
}

/// What is left must have been written once, and the folder must open afterwards.
fn salvage(disk: &Arc<SimDisk>, history: &History) {
    let Ok((salvage, remains)) = Salvage::open(disk.clone(), &OPTIONS, Manner { writes: true, mends: true })
    else {
        return;
    };
    for Recovered { group, records, .. } in remains.into_iter().map(|remains| remains.found) {
        for blob in records.iter().filter_map(|record| serde_json::from_slice::<Option<_>>(record).unwrap()) {
            assert!(history.states.iter().any(|state| state[group.id().0 as usize].contains(&blob)));
        }
        group.destroy();
    }
    salvage.commit().unwrap();
    assert_eq!(Log::open(disk.clone(), OPTIONS).unwrap().2.len(), 0);
}

fn replay(Recovered { mut group, snapshot, records }: Recovered) -> (GroupLog, Blobs) {
    let mut blobs: Blobs = snapshot.map(|state| serde_json::from_slice(&state).unwrap()).unwrap_or_default();
    for record in records {
        match serde_json::from_slice::<Option<(Place, u8)>>(&record).unwrap() {
            Some((place, byte)) => {
                group.retain(place);
                blobs.push((place, byte));
            }
            None => group.release(blobs.remove(0).0),
        }
    }
    (group, blobs)
}

fn work(
    input: &mut Unstructured,
    disk: &SimDisk,
    mut groups: Vec<GroupLog>,
    mut writer: Writer,
    history: &mut History,
) -> Result<()> {
    for _ in 0..input.int_in_range(0..=40)? {
        let (mut state, id) = (history.states.last().unwrap().clone(), input.choose_index(GROUPS)?);
        let (group, blobs) = (&mut groups[id], &mut state[id]);
        match input.int_in_range(0..=7)? {
            0..3 => {
                let byte = input.arbitrary()?;
                blobs.push((group.put(vec![byte; pick(input, &[1, 40, 600, 3000])?].into()), byte));
                group.append(&serde_json::to_vec(&blobs.last()).unwrap());
            }
            3 | 4 if !blobs.is_empty() => {
                group.release(blobs.remove(0).0);
                group.append(b"null");
            }
            5 => drop(group.snapshot(serde_json::to_vec(blobs).unwrap().into())),
            _ => {
                // The second round leaves the mark by which damage is told from a tear.
                writer.flush().and_then(|_| writer.flush()).unwrap();
                // The kernel writes it back within a while.
                disk.sync(FileName::Head).unwrap();
                history.oldest_possible = history.states.len() - 1;
            }
        }
        history.states.push(state);
    }
    disk.fail_after(input.int_in_range(0..=12)?);
    let _ = writer.flush();
    disk.crash();
    Ok(())
}

fn damage(input: &mut Unstructured, disk: &dyn Disk) -> Result<FileName> {
    let files = Vec::from_iter(disk.list().unwrap());
    let ((file, len), (other, other_len)) = (*input.choose(&files)?, *input.choose(&files)?);
    let offset = input.int_in_range(0..=len)?;
    let write = |bytes: &[u8]| disk.write(file, offset, &[IoSlice::new(bytes)]);
    match input.int_in_range(0..=7)? {
        0 => disk.remove(file),
        1 => disk.truncate(file, offset),
        2 => write(&[0; 512]),
        3 => {
            let mut stray = vec![0; other_len as usize];
            disk.read(other, 0, &mut stray).and_then(|()| write(&stray))
        }
        _ => {
            let len = input.int_in_range(1..=20)?;
            write(input.bytes(len)?)
        }
    }
    .unwrap();
    Ok(file)
}
