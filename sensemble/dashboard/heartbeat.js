// Asks for a redraw every two seconds, but not while the user or the page is busy. Streamlit's own
// timer can overtake a click on another page's link, and take the user back.

const PAUSE = 2000;

export default function ({ setTriggerValue }) {
  let touched = 0;
  const listening = new AbortController();
  for (const event of ["pointerdown", "keydown"]) {
    const options = { capture: true, signal: listening.signal };
    document.addEventListener(event, () => (touched = Date.now()), options);
  }
  const timer = setInterval(() => {
    const state = document.querySelector("[data-test-script-state]")?.dataset.testScriptState;
    const isBusy = Date.now() < touched + PAUSE || (state ?? "notRunning") !== "notRunning";
    if (!isBusy && !document.hidden) setTriggerValue("beat", Date.now());
  }, PAUSE);
  return () => {
    clearInterval(timer);
    listening.abort();
  };
}
