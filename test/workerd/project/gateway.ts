import { createGateway } from "holdline/durable-objects";
import { Hono } from "hono";
import app from "./app.ts";

const gateway = createGateway(app);
export const { Session, Admission } = gateway;
export default new Hono()
  .get("/", (context) => context.text("The site's own page."))
  .route("/voice", gateway.routes)
  .get("/voice/v1/own", (context) => context.text("The site's own route."));
