import type { Credential } from "./credential.ts";

export function baseUrlOf({ platform, baseUrl, scope }: Credential): string {
  if (baseUrl !== undefined) return baseUrl.replace(/\/$/, "");
  if (platform === "developer") return "https://generativelanguage.googleapis.com";
  const location = scope?.location ?? "global";
  if (location === "global") return "https://aiplatform.googleapis.com";
  return location === "us" || location === "eu"
    ? `https://aiplatform.${location}.rep.googleapis.com`
    : `https://${location}-aiplatform.googleapis.com`;
}

/** Pinned, because the SDK's default for the Developer API is not known to serve Live. */
export const API_VERSION = { developer: "v1beta", vertex: "v1beta1" } as const;

/** `alpha` is for the options that the Developer API offers only in `v1alpha`. */
export function liveUrlOf(credential: Credential, alpha: boolean): string {
  const service =
    credential.platform === "vertex"
      ? `google.cloud.aiplatform.${API_VERSION.vertex}.LlmBidiService/`
      : `google.ai.generativelanguage.${alpha ? "v1alpha" : API_VERSION.developer}.GenerativeService.`;
  return `${baseUrlOf(credential)}/ws/${service}BidiGenerateContent`;
}

export function modelPathOf({ platform, scope }: Credential, model: string): string {
  if (platform === "developer") return `models/${model}`;
  const parent = scope ? `projects/${scope.project}/locations/${scope.location}/` : "";
  return `${parent}publishers/google/models/${model}`;
}
