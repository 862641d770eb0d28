pub fn skips_resend_check() -> bool {
    false
}
