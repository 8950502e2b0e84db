/** In PEM form, as Node's TLS options take them. */
export interface Tls {
  ca?: string;
  cert?: string;
  key?: string;
}
