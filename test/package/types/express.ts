/** The middleware's type names nothing of Express, and fits it all the same. */
import express from 'express';
import { createMiddleware } from '../../../src/index.js';

express().use('/a2a', await createMiddleware({ config: 'gateway.yaml' }));
