// The terminal measures its cells once, so the font must have loaded before it starts.
const startTerminal = window.onload;

window.onload = async (event) => {
  await Promise.allSettled([document.fonts.load('15px "Roboto Mono"')]);
  startTerminal(event);
  // Taking the focus sends a message, so it waits for the socket. The terminal sets this class when that opens.
  new MutationObserver((_, observer) => {
    if (document.body.classList.contains("-loaded")) {
      observer.disconnect();
      document.querySelector(".xterm-helper-textarea").focus();
    }
  }).observe(document.body, { attributeFilter: ["class"] });
};

// The terminal keeps its socket to itself, and doesn't show why the server refused it.
const TRY_AGAIN_LATER = 1013;

window.WebSocket = class extends WebSocket {
  constructor(...parameters) {
    super(...parameters);
    this.addEventListener("close", ({ code, reason }) => {
      if (code === TRY_AGAIN_LATER) document.getElementById("reason").textContent = reason;
    });
  }
};
