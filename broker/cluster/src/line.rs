use std::future::poll_fn;
use std::task::Poll;

/// Lets the tasks that are ready now run first, so that what they have for this one leaves in one write.
///
/// Tokio runs a woken task right after its waker. Its own `yield_now` undoes that at the price of a system call.
pub async fn go_to_back_of_line() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
