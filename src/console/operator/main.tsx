import { render } from "preact";
import { App } from "./app.tsx";
import { takeKeyFromUrl } from "./key.ts";

takeKeyFromUrl();
addEventListener("hashchange", takeKeyFromUrl);
render(<App />, document.body);
